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

// These are meant for the machine's own compiler.
for (const name of ['CC', 'CFLAGS', 'LDFLAGS']) delete process.env[name];

const toolchain = `-DCMAKE_TOOLCHAIN_FILE=${process.cwd()}/cmake/WasmToolchain.cmake`;
const configured = spawnSync('cmake', [
  '-S',
  '.',
  '-B',
  BUILD,
  toolchain,
  ...process.argv.slice(2),
]);
const build = ['--build', BUILD, '--parallel', availableParallelism()];
if (configured.status !== 0) {
  // CMake would remember a compiler that does not work.
  rmSync(BUILD, { recursive: true, force: true });
  console.warn(`${configured.error?.message ?? configured.stderr}\n${WITHOUT_TOOLCHAIN}`);
} else if (spawnSync('cmake', build, { stdio: ['ignore', 2, 2] }).status === 0) {
  mkdirSync('dist', { recursive: true });
  for (const name of VARIANTS.map((variant) => `ferrule-${variant}.wasm`)) {
    copyFileSync(`${BUILD}/${name}`, `dist/${name}`);
  }
} else {
  process.exitCode = 1;
}
