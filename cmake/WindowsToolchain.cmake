# Cross-compiles to 64-bit Windows with MinGW-w64 (Debian: gcc-mingw-w64-x86-64-win32).
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_CURRENT_LIST_DIR}/../tools/wine)

# The universal C runtime, which is Python's and Visual C++'s too. Debian's default, msvcrt.dll,
# predates C99, and MinGW fills its gaps with slow x87 code.
set(CMAKE_C_FLAGS_INIT -D_UCRT)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "\"-specs=${CMAKE_CURRENT_LIST_DIR}/ucrt.specs\"")
endforeach()
