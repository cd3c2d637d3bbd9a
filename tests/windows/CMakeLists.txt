# The C tests of a Windows build: the demo, this folder's, and those in ../unit that need no more of
# POSIX than MinGW's threads. A cross build runs them under Wine.
set(FERRULE_CMOCKA_DIR "" CACHE PATH "cmocka's source, which fetch_cmocka gets")
add_library(cmocka STATIC ${FERRULE_CMOCKA_DIR}/src/cmocka.c)
target_include_directories(cmocka SYSTEM PUBLIC ${FERRULE_CMOCKA_DIR}/include)
target_compile_definitions(cmocka PRIVATE HAVE_INTTYPES_H HAVE_MALLOC_H HAVE_SIGNAL_H)
target_compile_options(cmocka PRIVATE -w)

# Debian built winpthreads for msvcrt.dll, where setjmp has another name.
add_link_options(LINKER:--undefined=__intrinsic_setjmp,--defsym=_setjmp=__intrinsic_setjmp)

# A file that includes one of these headers stays in only if it also provides for Windows.
file(GLOB sources CONFIGURE_DEPENDS *.c ../unit/*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  file(STRINGS ${source} posix REGEX "^#include <(sys/.*|dirent|dlfcn|ftw|signal|spawn|unistd)\\.h>")
  file(STRINGS ${source} windows REGEX "^#(include <windows\\.h>|ifn?def _WIN32)")
  if(posix AND NOT windows)
    message(NOTICE "${name} is left out: it needs POSIX")
    continue()
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ferrule_internal ferrule_static cmocka winpthread)
  target_compile_definitions(${name} PRIVATE FR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${name} COMMAND ${name})
endforeach()

set(examples ${PROJECT_SOURCE_DIR}/examples)
add_executable(classify_with_dll ${examples}/digits/classify.c)
target_link_libraries(classify_with_dll PRIVATE ferrule::ferrule)
foreach(demo classify_digits classify_with_dll)
  add_test(NAME ${demo} COMMAND ${demo} ${examples}/digits/digits.onnx ${examples}/digits/samples.txt)
  set_tests_properties(${demo} PROPERTIES PASS_REGULAR_EXPRESSION "\n10 of 10 correct")
endforeach()

set(model "${CMAKE_CURRENT_BINARY_DIR}/données 模型/🔢.onnx")
configure_file(${examples}/digits/digits.onnx ${model} COPYONLY)
add_test(NAME command COMMAND ferrule_cli profile --runs=1 ${model})
set_tests_properties(command PROPERTIES PASS_REGULAR_EXPRESSION "Wrote 🔢\\.profile\\.html")

# For `make check-dml`.
add_library(directml_relay MODULE ../dml/windows/relay.c)
target_link_libraries(directml_relay PRIVATE ferrule_internal)
set_target_properties(directml_relay PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
