# Included by src/CMakeLists.txt: builds the AVX-512 table from AVX2 instructions, and chooses it
# wherever AVX2 is present. This tests the kernels' logic, not the compiler's AVX-512 code.
set(avx512 -isystem${FERRULE_SIMDE_DIR} -include${CMAKE_CURRENT_LIST_DIR}/emulate_avx512.h
           -Og -Wno-psabi)
set_source_files_properties(kernels/dispatch.c PROPERTIES
                            COMPILE_DEFINITIONS fr_cpu_has_avx512=fr_cpu_has_avx2)
