# Each file in targets/ becomes replay_NAME with driver.c, which any compiler builds, and
# fuzz_NAME with libFuzzer.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/driver\\.c$")
add_library(fuzz_harness STATIC ${sources})
target_include_directories(fuzz_harness PUBLIC .)
target_link_libraries(fuzz_harness PUBLIC ferrule_internal ferrule_static)

add_library(fuzz_driver OBJECT driver.c)
target_link_libraries(fuzz_driver PUBLIC fuzz_harness)

# The kernels' branches follow from sizes alone, so tracing them would only cost time. Unpooled
# arenas let ASan see the end of each item.
if(FERRULE_FUZZ)
  target_compile_options(ferrule_core PRIVATE -fsanitize=fuzzer-no-link)
  set_source_files_properties(../../src/base/arena.c TARGET_DIRECTORY ferrule_core
                              PROPERTIES COMPILE_DEFINITIONS FR_UNPOOLED_ARENAS)
endif()

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(replay_${name} ${source})
  target_link_libraries(replay_${name} PRIVATE fuzz_driver fuzz_harness)
  if(FERRULE_FUZZ)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()
