// Projects outside the checkout that install the package, as its users do.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

import { execute, root } from './helpers.js';

const QUIETLY = ['--no-audit', '--no-fund', '--prefer-offline', '--loglevel=error'];

export const npm = (folder, words, options) =>
  execute('npm', [...words, ...QUIETLY], { cwd: folder, timeout: 900_000, ...options });

/** Packs what `make js` built. Resolves to the tarball's path. */
export async function pack(folder) {
  const words = ['pack', '--ignore-scripts', '--json', `--pack-destination=${folder}`];
  return join(folder, JSON.parse((await npm(root, words)).stdout)[0].filename);
}

export function writeFiles(folder, files) {
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), name.endsWith('.json') ? JSON.stringify(contents) : contents);
  }
}

/** Runs the model `arithmetic` on the package `name`; prints the sum, and logs the kernels used. */
export const sumProgram = (name) => `
  const ort = require('${name}');
  const a = new ort.Tensor('float32', [1, 2], [1, 2]);
  ort.InferenceSession.create('model.onnx', { executionProviders: ['cpu'], logSeverityLevel: 1 })
    .then((session) => session.run({ a, b: a }))
    .then(({ sum }) => console.log(sum.data.join()));`;

export const NATIVE_KERNELS = /kernels: (?!simd128|relaxed)/;

export const runNode = (folder, ...words) => execute(process.execPath, words, { cwd: folder });
