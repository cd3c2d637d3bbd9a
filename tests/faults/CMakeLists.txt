# `torture` links the library as it is built, but for two files. Its own allocator stands in for
# base/allocator.c, and its arenas ask that allocator for each item.
add_executable(torture allocator.c case.c guard.c guarded_memory.c main.c share.c sweep.c
                       ${PROJECT_SOURCE_DIR}/src/base/arena.c)
target_compile_definitions(torture PRIVATE FR_UNPOOLED_ARENAS)
target_link_libraries(torture PRIVATE ferrule_internal ferrule_static)
target_link_options(torture PRIVATE LINKER:--wrap=pthread_create)

add_executable(soak soak.c)
target_link_libraries(soak PRIVATE ferrule_internal ferrule_static)
