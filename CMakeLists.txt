cmake_minimum_required(VERSION 3.18)

file(STRINGS include/ferrule.h version_line REGEX "^#define FR_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(ferrule VERSION ${version} DESCRIPTION "An ONNX inference runtime" LANGUAGES C)

option(FERRULE_PYTHON "Assemble the Python package in <build>/python" OFF)
option(FERRULE_TESTS "Build the C tests, which need cmocka" OFF)
option(FERRULE_WERROR "Treat warnings as errors" OFF)
set(FERRULE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(FERRULE_SIMDE_DIR "" CACHE PATH "For tests: SIMDe's headers, to emulate AVX-512 on AVX2")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL wasm32) # see cmake/WasmToolchain.cmake
  set(FERRULE_WASM ON)
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
  set(CMAKE_C_FLAGS_RELEASE "-Os -DNDEBUG")
endif()

# Contraction is off so that results do not depend on where a compiler chooses to fuse.
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -ffp-contract=off -fno-math-errno)
if(FERRULE_WERROR)
  add_compile_options(-Werror)
endif()
if(FERRULE_SANITIZE)
  add_compile_options(-fsanitize=${FERRULE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FERRULE_SANITIZE})
endif()

# A section for each function lets the linker drop what nothing calls.
if(APPLE)
  add_link_options(LINKER:-dead_strip)
else()
  add_compile_options(-ffunction-sections -fdata-sections)
  add_link_options(LINKER:--gc-sections)
endif()

if(FERRULE_WASM)
  add_compile_options(-matomics)
  add_subdirectory(src)
  add_subdirectory(bindings/js/wasm)
  return()
endif()

include(GNUInstallDirs)
add_subdirectory(src)
include(cmake/Package.cmake)
add_subdirectory(cli)

add_executable(classify_digits examples/digits/classify.c)
target_link_libraries(classify_digits PRIVATE ferrule::static)

if(FERRULE_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(FERRULE_TESTS)
  add_executable(operator_table tools/operator_table.c)
  target_link_libraries(operator_table PRIVATE ferrule_internal ferrule_static)
  add_executable(option_table tools/option_table.c)
  target_link_libraries(option_table PRIVATE ferrule_static)
  enable_testing()
  add_subdirectory(tests)
endif()
