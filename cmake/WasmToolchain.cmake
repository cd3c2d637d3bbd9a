# Cross-compiles to WebAssembly with clang 19 or later and wasi-libc. On Debian they are the packages
# clang-19, lld-19, wasi-libc and libclang-rt-19-dev-wasm32; elsewhere, set WASI_SDK_PATH.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
if(DEFINED ENV{WASI_SDK_PATH})
  set(CMAKE_C_COMPILER $ENV{WASI_SDK_PATH}/bin/clang)
else()
  find_program(CMAKE_C_COMPILER NAMES clang-19 clang-20 clang-21 clang REQUIRED)
endif()
set(CMAKE_C_COMPILER_TARGET wasm32-wasi)

# Told to optimise a link, clang runs any wasm-opt that it finds, and machines would give different
# files. (Version 19's --no-wasm-opt skips the link too.)
set(CMAKE_EXE_LINKER_FLAGS_INIT -O0)
