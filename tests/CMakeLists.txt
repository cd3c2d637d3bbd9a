add_executable(gather_only gpu/gather_only.c)
target_link_libraries(gather_only PRIVATE ferrule_internal ferrule_static)

add_executable(cut_jobs conformance/cut_jobs.c)
target_link_libraries(cut_jobs PRIVATE ferrule_internal ferrule_static)

add_test(NAME keep_above
         COMMAND keep_above ${PROJECT_SOURCE_DIR}/examples/custom_operator/keep_above.onnx)
set_tests_properties(keep_above PROPERTIES PASS_REGULAR_EXPRESSION "^kept: 4 3 7\ntotal: 14\n$")

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_subdirectory(faults)
endif()

# One executable for each file in unit/. They see the library's insides.
find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
  message(STATUS "The C tests are skipped: cmocka is not installed (Debian: libcmocka-dev)")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS unit/*.c)
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  list(FILTER sources EXCLUDE REGEX "/test_(quota|threads)\\.c$")
endif()
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} SYSTEM PRIVATE ${CMOCKA_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE ferrule_internal ferrule_static ${CMOCKA_LIBRARY})
  target_compile_definitions(${name} PRIVATE FR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${name} COMMAND ${name})
endforeach()
