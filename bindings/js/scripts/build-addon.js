// Builds the Node-API addon into dist/.
//
//   build-addon.js [--optional] [FOLDER [CMAKE OPTION]...]
//
// FOLDER is CMake's, and may hold the library already. Without one, as at installation, the addon
// is built in a temporary folder, unless the package came with one that loads on this machine.
// With --optional, a failure leaves the package to run as WebAssembly.
import { execFileSync, spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

import headers from 'node-api-headers';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const addon = join(root, 'dist', `ferrule-${process.platform}-${process.arch}.node`);

function build(folder, options) {
  const cmake = (...words) => execFileSync('cmake', words, { stdio: 'inherit' });
  const withAddon = `-DFERRULE_NODE_API_DIR=${headers.include_dir}`;
  cmake('-S', root, '-B', folder, '--log-level=WARNING', withAddon, ...options);
  cmake('--build', folder, '--target', 'ferrule_node', '--parallel', `${availableParallelism()}`);
  // Writing over the file would crash a process that has it loaded.
  mkdirSync(join(root, 'dist'), { recursive: true });
  copyFileSync(join(folder, 'ferrule.node'), `${addon}.new`);
  renameSync(`${addon}.new`, addon);
}

function install() {
  // In a checkout, npm goes on to the `prepare` script, which builds.
  if (existsSync(join(root, 'bindings/js/src'))) return;
  if (spawnSync(process.execPath, ['-e', 'require(process.argv[1])', addon]).status === 0) return;
  const folder = mkdtempSync(join(tmpdir(), 'ferrule-'));
  try {
    build(folder, []);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const [folder, ...options] = process.argv.slice(2).filter((word) => word !== '--optional');
try {
  if (folder) build(folder, options);
  else install();
} catch (error) {
  console.error(`The addon, which needs CMake and a C compiler, was not built: ${error.message}`);
  if (process.argv.includes('--optional')) console.error('Models will run as WebAssembly.');
  else process.exitCode = 1;
}
