find_package(Threads REQUIRED)

# What the library's own code, and tests of its insides, are compiled with.
add_library(ferrule_internal INTERFACE)
target_include_directories(ferrule_internal INTERFACE . ../include)
target_compile_definitions(ferrule_internal INTERFACE _GNU_SOURCE)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)
list(FILTER kernel_sources EXCLUDE REGEX "/dispatch\\.c$")
list(REMOVE_ITEM sources ${kernel_sources} "")

add_library(ferrule_core OBJECT ${sources})
target_link_libraries(ferrule_core PRIVATE ferrule_internal)
set(objects $<TARGET_OBJECTS:ferrule_core>)

# The kernels are compiled once per instruction set; nothing else gets such flags.
function(add_kernels isa)
  string(TOUPPER ${isa} upper_isa)
  add_library(ferrule_kernels_${isa} OBJECT ${kernel_sources})
  target_link_libraries(ferrule_kernels_${isa} PRIVATE ferrule_internal)
  target_compile_definitions(ferrule_kernels_${isa} PRIVATE FR_ISA_${upper_isa})
  # Nothing reads the floating-point exception flags, and keeping them stops loops from vectorising.
  target_compile_options(ferrule_kernels_${isa} PRIVATE -fno-trapping-math ${ARGN})
  target_compile_definitions(ferrule_core PRIVATE FR_HAS_${upper_isa}_KERNELS)
  set(objects ${objects} $<TARGET_OBJECTS:ferrule_kernels_${isa}> PARENT_SCOPE)
endfunction()

add_kernels(scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_kernels(avx2 -mavx2 -mfma -mf16c $<$<CONFIG:Release>:-O3>)
endif()

add_library(ferrule_static STATIC ${objects})
add_library(ferrule_shared SHARED ${objects})
foreach(library ferrule_static ferrule_shared)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ferrule)
endforeach()
set_target_properties(ferrule_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                                SOVERSION ${PROJECT_VERSION_MAJOR})
