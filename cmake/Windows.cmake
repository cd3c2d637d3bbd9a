# What everything that is built for Windows needs.
enable_language(RC)
add_compile_definitions(WIN32_LEAN_AND_MEAN NOMINMAX _CRT_SECURE_NO_WARNINGS _USE_MATH_DEFINES
                        _CRT_NONSTDC_NO_WARNINGS)

# Programs find their DLLs beside them.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  # GCC spills vectors with aligned moves, but aligns the stack of Win64 to only 16 bytes. It also
  # checks formats by the rules of msvcrt.dll, which lacks %zu.
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wa,-muse-unaligned-vector-move> -Wno-format)
endif()
if(MINGW)
  add_link_options(-static LINKER:--stack,8388608) # no DLL of MinGW's, and the stack of Linux
endif()

# The little of POSIX that the command and the bindings use.
add_library(ferrule_compat STATIC compat/windows/dlfcn.c compat/windows/pthread.c)
target_include_directories(ferrule_compat PUBLIC compat/windows)

# With this, a program's arguments and paths are UTF-8.
set(FERRULE_MANIFEST ${PROJECT_SOURCE_DIR}/compat/windows/manifest.rc)

# Has a DLL export the functions of ferrule.h. The objects cannot say so themselves, since the
# static library is made from them too.
function(export_api target)
  set(header ${PROJECT_SOURCE_DIR}/include/ferrule.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nFR_API[^(]+\\(" names "${text}")
  list(TRANSFORM names REPLACE "^.*[ *\n](fr_[a-z0-9_]+)\\($" "\\1\n")
  string(CONCAT exports "EXPORTS\n" ${names})
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/ferrule.def CONTENT "${exports}")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/ferrule.def)
endfunction()
