# ONNX Runtime's C API over ferrule.h: as objects for whatever needs the table, and as a stand-in for
# libonnxruntime in <build>/ferrule-onnxruntime.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/exports\\.c$")
if(WIN32)
  list(APPEND sources windows/wide.c)
endif()
add_library(ferrule_ort_abi OBJECT ${sources})
target_compile_definitions(ferrule_ort_abi PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(ferrule_ort_abi PUBLIC ferrule_compat)
target_include_directories(ferrule_ort_abi PUBLIC ${PROJECT_SOURCE_DIR}/include)

# Custom operators in C++ fail by throwing, and catching that takes one function in C++.
if(CMAKE_CXX_COMPILER_LOADED)
  add_library(ferrule_ort_guard STATIC custom_guard.cc)
  target_include_directories(ferrule_ort_guard PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(ferrule_ort_guard PUBLIC FR_ORT_CATCHES_EXCEPTIONS)
  # The project's options are for its C compiler, which may be of another make.
  set_target_properties(ferrule_ort_guard PROPERTIES
    COMPILE_OPTIONS -Wall CXX_VISIBILITY_PRESET hidden)
  target_compile_options(ferrule_ort_abi PRIVATE -fexceptions)
  target_link_libraries(ferrule_ort_abi PUBLIC ferrule_ort_guard)
else()
  message(STATUS "There is no C++ compiler, so a custom operator that throws will end the process")
endif()

set(folder ferrule-onnxruntime)
add_library(ferrule_onnxruntime SHARED exports.c)
target_link_libraries(ferrule_onnxruntime PRIVATE ferrule_ort_abi ferrule_static)
set_target_properties(ferrule_onnxruntime PROPERTIES
  LINKER_LANGUAGE C OUTPUT_NAME onnxruntime SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
install(TARGETS ferrule_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder})

if(WIN32)
  target_sources(ferrule_onnxruntime PRIVATE windows/exports.def)
  set_target_properties(ferrule_onnxruntime PROPERTIES
    PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
elseif(NOT APPLE)
  # A program asks for the symbol version of the release that it was linked against. The loader is
  # content with an unversioned symbol, as long as the library defines that version.
  file(STRINGS abi.h version_line REGEX "^#define FR_ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" newest_minor "${version_line}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS abi.h)
  set(nodes "")
  foreach(minor RANGE ${newest_minor})
    foreach(patch RANGE 9)
      string(APPEND nodes "VERS_1.${minor}.${patch} {};\n")
    endforeach()
  endforeach()
  set(script ${CMAKE_CURRENT_BINARY_DIR}/versions.map)
  file(GENERATE OUTPUT ${script} CONTENT "${nodes}")
  set_target_properties(ferrule_onnxruntime PROPERTIES LINK_DEPENDS ${script})
  # The copy of the library inside stays private, and its threads may outlive a dlclose.
  target_link_options(ferrule_onnxruntime PRIVATE
    LINKER:--version-script=${script} LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
endif()
