# One module for each table of kernels, all from the same objects of the core.
set(api
    fr_version fr_dtype_size fr_provider_check fr_sequence_create fr_map_create
    fr_tensor_wrap_on fr_value_destroy fr_value_kind fr_value_dtype fr_value_rank
    fr_value_dims fr_value_count fr_value_data fr_value_item
    fr_options_create fr_options_destroy fr_options_set fr_options_add_external_file
    fr_run_options_create fr_run_options_destroy fr_run_options_set
    fr_session_create fr_session_create_from_bytes fr_session_destroy fr_session_end_profiling
    fr_run_begin fr_run_resume fr_run_abandon)
list(TRANSFORM api PREPEND LINKER:--export=)

option(FERRULE_WASM_NAMES "Keep the names of functions, for profilers" OFF)

foreach(isa scalar simd128 relaxed)
  set(module ferrule-${isa})
  add_executable(${module} glue.c)
  target_link_libraries(${module} PRIVATE ferrule_core ferrule_kernels_${isa})
  target_include_directories(${module} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${module} PROPERTIES SUFFIX .wasm
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  # wasi-libc is not built for shared memory, hence --no-check-features; the core keeps threads out
  # of its stateful parts. The stack lies first, so that an overflow traps. The initial memory is
  # also stated in ../src/wasm/core.ts.
  target_link_options(
    ${module} PRIVATE -mexec-model=reactor ${api} LINKER:--export=__stack_pointer
    LINKER:--shared-memory,--import-memory,--no-check-features
    LINKER:--stack-first,-z,stack-size=2097152,--initial-memory=3145728,--max-memory=4294967296
    LINKER:--compress-relocations,$<IF:$<BOOL:${FERRULE_WASM_NAMES}>,--strip-debug,--strip-all>)
endforeach()
