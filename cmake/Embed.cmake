# Compiles a text file into a target, as a terminated `const char NAME[]`.
function(embed_text target name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  file(GENERATE OUTPUT ${source} CONTENT "const char ${name}[] = {${bytes}0};\n")
  target_sources(${target} PRIVATE ${source})
endfunction()
