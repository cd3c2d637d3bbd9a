# The Node-API addon, as <build>/ferrule.node. ../scripts/build-addon.js copies it into the package.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ferrule_node MODULE ${sources})
target_include_directories(ferrule_node SYSTEM PRIVATE ${FERRULE_NODE_API_DIR})
target_compile_definitions(ferrule_node PRIVATE NAPI_VERSION=8 _POSIX_C_SOURCE=200809L)
target_link_libraries(ferrule_node PRIVATE ferrule_static ferrule_compat)
set_target_properties(ferrule_node PROPERTIES
  OUTPUT_NAME ferrule PREFIX "" SUFFIX .node LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(APPLE)
  target_link_options(ferrule_node PRIVATE LINKER:-undefined,dynamic_lookup)
elseif(WIN32)
  # The addon imports Node-API from node.exe. The package of the headers lists the functions.
  set(listing ${FERRULE_NODE_API_DIR}/../def/node_api.def)
  set(imports ${CMAKE_CURRENT_BINARY_DIR}/node_api.lib)
  if(MSVC)
    set(make_imports ${CMAKE_AR} /def:${listing} /out:${imports} /machine:x64)
  else()
    set(make_imports ${CMAKE_DLLTOOL} -d ${listing} -l ${imports})
  endif()
  add_custom_command(OUTPUT ${imports} COMMAND ${make_imports} DEPENDS ${listing})
  target_sources(ferrule_node PRIVATE ${imports})
  target_link_libraries(ferrule_node PRIVATE ${imports})
else()
  # The copy of the library inside stays private. Node.js unloads an addon with the last worker that
  # used it, but the threads of the library's shared pool outlive that.
  target_link_options(ferrule_node PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete
                                           $<$<CONFIG:Release>:LINKER:--strip-all>)
endif()
