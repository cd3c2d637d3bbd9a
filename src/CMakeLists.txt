# What the library's own code, and tests of its insides, are compiled with.
add_library(ferrule_internal INTERFACE)
target_include_directories(ferrule_internal INTERFACE . ../include)
target_compile_definitions(ferrule_internal INTERFACE _GNU_SOURCE)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)
list(FILTER kernel_sources EXCLUDE REGEX "/dispatch\\.c$")
list(REMOVE_ITEM sources ${kernel_sources} "")

# Some folders are for WebAssembly alone. There, each file of base/wasm takes the place of its
# namesake in base.
if(FERRULE_WASM)
  file(GLOB wasm_sources CONFIGURE_DEPENDS base/wasm/*.c)
  list(TRANSFORM wasm_sources REPLACE "/wasm/([a-z]+\\.c)$" "/\\1" OUTPUT_VARIABLE replaced)
  list(REMOVE_ITEM sources ${replaced})
  list(FILTER sources EXCLUDE REGEX "/kernels/dispatch\\.c$")
  list(FILTER sources EXCLUDE REGEX "/providers/(cuda|webgpu/native)/[a-z_]+\\.c$")
else()
  list(FILTER sources EXCLUDE REGEX "/(wasm|webgl)/[a-z_]+\\.c$")
  if(NOT FERRULE_GPUS)
    list(FILTER sources EXCLUDE REGEX "/providers/(gpu|cuda|webgpu|webgpu/native)/[a-z_]+\\.c$")
  endif()
endif()

add_library(ferrule_core OBJECT ${sources})
target_link_libraries(ferrule_core PRIVATE ferrule_internal)
include(../cmake/Embed.cmake)
if(FERRULE_GPUS AND NOT FERRULE_WASM)
  target_compile_definitions(ferrule_core PRIVATE FR_HAS_GPUS)
  embed_text(ferrule_core fr_cuda_prelude_source providers/cuda/prelude.cu)
  embed_text(ferrule_core fr_cuda_attention_source providers/cuda/attention.cu)
endif()
if(FERRULE_GPUS OR FERRULE_WASM)
  foreach(name prelude attention)
    embed_text(ferrule_core fr_wgsl_${name}_source providers/webgpu/${name}.wgsl)
  endforeach()
endif()
if(FERRULE_WASM)
  foreach(name prelude main merge)
    embed_text(ferrule_core fr_glsl_${name}_source providers/webgl/${name}.glsl)
  endforeach()
endif()
set(objects $<TARGET_OBJECTS:ferrule_core>)

# The kernels are compiled once per instruction set; nothing else gets such flags. The GROUPS that
# an instruction set BORROWS from another are not compiled again: its table points at the other's.
function(add_kernels isa)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" BORROWS "FLAGS;GROUPS")
  string(TOUPPER ${isa} upper_isa)
  set(definitions FR_ISA_${upper_isa})
  if(arg_BORROWS)
    get_target_property(borrowed_in_turn ferrule_kernels_${arg_BORROWS} COMPILE_DEFINITIONS)
    list(FILTER borrowed_in_turn INCLUDE REGEX "^fr_")
    list(APPEND definitions ${borrowed_in_turn})
  endif()
  foreach(group ${arg_GROUPS})
    list(FILTER kernel_sources EXCLUDE REGEX "/${group}\\.c$")
    list(APPEND definitions fr_${group}_kernels_${isa}=fr_${group}_kernels_${arg_BORROWS})
  endforeach()
  add_library(ferrule_kernels_${isa} OBJECT ${kernel_sources})
  target_link_libraries(ferrule_kernels_${isa} PRIVATE ferrule_internal)
  target_compile_definitions(ferrule_kernels_${isa} PRIVATE ${definitions})
  # Nothing reads the floating-point exception flags, and keeping them stops loops from vectorising.
  target_compile_options(ferrule_kernels_${isa} PRIVATE -fno-trapping-math ${arg_FLAGS})
  target_compile_definitions(ferrule_core PRIVATE FR_HAS_${upper_isa}_KERNELS)
  set(objects ${objects} $<TARGET_OBJECTS:ferrule_kernels_${isa}> PARENT_SCOPE)
endfunction()

set(vectorise $<$<CONFIG:Release>:-O3>)
add_kernels(scalar)
if(FERRULE_WASM)
  # A host refuses a module with instructions that it lacks, so each table gets a module of its own.
  add_kernels(simd128 FLAGS -msimd128 -O2)
  add_kernels(relaxed FLAGS -msimd128 -mrelaxed-simd -O2)
  return()
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma -mf16c ${vectorise})
  add_kernels(avx2 FLAGS ${avx2})
  # Plain loops keep to 256 bits, since their tails are scalar. The borrowed groups are mostly such
  # loops or wait for memory, and wider squares would leave small planes to a plain copy.
  # Tuned for Skylake, GCC spills pointers to mask registers, through a port that also multiplies.
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mtune=haswell
             -mprefer-vector-width=256)
  if(FERRULE_SIMDE_DIR)
    include(../tests/isa/emulate_avx512.cmake)
  endif()
  # Sanitizers do not see masked loads and stores, and take long over these unrolled loops.
  if(FERRULE_SIMDE_DIR OR NOT FERRULE_SANITIZE)
    add_kernels(avx512 FLAGS ${avx2} ${avx512}
                BORROWS avx2 GROUPS convert distance elementwise fft resample transpose)
  endif()
  if(NOT FERRULE_SIMDE_DIR AND NOT FERRULE_SANITIZE)
    list(TRANSFORM kernel_sources REPLACE ".*/(.*)\\.c$" "\\1" OUTPUT_VARIABLE float_groups)
    list(REMOVE_ITEM float_groups coarse integer_gemm table)
    add_kernels(avx512vnni FLAGS ${avx2} ${avx512} -mavx512vnni
                BORROWS avx512 GROUPS ${float_groups})
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  # GCC's early scheduling hoists loads until the sums of a tile spill.
  add_kernels(neon FLAGS ${vectorise} $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()

find_package(Threads REQUIRED)
add_library(ferrule_static STATIC ${objects})
add_library(ferrule_shared SHARED ${objects})
foreach(library ferrule_static ferrule_shared)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ferrule)
endforeach()
set_target_properties(ferrule_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                                SOVERSION ${PROJECT_VERSION_MAJOR})
