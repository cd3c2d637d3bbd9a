// Compiles the library to WebAssembly, into dist/. Without the toolchain it says what is lost and
// ends well, since the package still serves Node.js through its addon.
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';

const VARIANTS = ['scalar', 'simd128', 'relaxed'];
const BUILD = 'build/wasm';

const WITHOUT_TOOLCHAIN = `ferrule: WebAssembly is NOT built, so this copy cannot run in a browser.
  It needs CMake, clang 19 or later, and wasi-libc. On Debian or Ubuntu:
    apt-get install cmake make clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32
  Elsewhere, set WASI_SDK_PATH. A tarball from \`npm pack\` carries the modules, and needs neither.`;

process.chdir(fileURLToPath(new URL('../../..', import.meta.url)));

function cmake(stdio, ...args) {
  return spawnSync('cmake', args, { stdio }).status === 0;
}

const toolchain = `-DCMAKE_TOOLCHAIN_FILE=${process.cwd()}/cmake/WasmToolchain.cmake`;
const options = process.argv.slice(2);
if (!cmake('ignore', '-S', '.', '-B', BUILD, toolchain, ...options)) {
  // CMake would remember a compiler that does not work.
  rmSync(BUILD, { recursive: true, force: true });
  console.warn(WITHOUT_TOOLCHAIN);
} else if (cmake(['ignore', 2, 2], '--build', BUILD, '--parallel', availableParallelism())) {
  mkdirSync('dist', { recursive: true });
  for (const name of VARIANTS.map((variant) => `ferrule-${variant}.wasm`)) {
    copyFileSync(`${BUILD}/${name}`, `dist/${name}`);
  }
} else {
  process.exitCode = 1;
}
