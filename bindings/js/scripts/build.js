// Bundles the TypeScript into dist/. Every bundle, module and addon lies directly in that folder,
// so that `new URL('./NAME', import.meta.url)` means the same in all the sources.
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

import { build } from 'esbuild';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const { version } = JSON.parse(readFileSync(`${root}/package.json`, 'utf8'));

const constants = {
  FERRULE_VERSION: JSON.stringify(version),
  FERRULE_HAS_WASM: String(existsSync(`${root}/dist/ferrule-simd128.wasm`)),
};

const forNode = { platform: 'node', packages: 'external' };
const forBrowsers = { platform: 'browser', packages: 'external' };
const asCommonJs = {
  format: 'cjs',
  define: { 'import.meta.url': 'moduleUrl' },
  banner: {
    js: `'use strict';\nconst moduleUrl = require('node:url').pathToFileURL(__filename).href;`,
  },
};

/** The file in dist/, its source in bindings/js/src/, and esbuild's options. */
const bundles = [
  ['node.mjs', 'node.ts', forNode],
  ['node.cjs', 'node.ts', { ...forNode, ...asCommonJs }],
  ['web.mjs', 'web.ts', forBrowsers],
  ['ferrule.min.mjs', 'web.ts', { platform: 'browser', minify: true }],
  ['node-worker.cjs', 'wasm/node-worker.ts', { ...forNode, format: 'cjs' }],
  ['ferrule-worker.js', 'wasm/web-worker.ts', { format: 'iife', minify: true }],
];

await Promise.all(
  bundles.map(([file, source, options]) =>
    build({
      absWorkingDir: root,
      entryPoints: [`bindings/js/src/${source}`],
      outfile: `dist/${file}`,
      bundle: true,
      format: 'esm',
      target: 'es2022',
      logLevel: 'warning',
      ...options,
      define: { ...constants, ...options.define },
    }),
  ),
);

// TypeScript tells the typings of the two module systems apart by their extension.
for (const file of ['index.d.mts', 'index.d.cts']) {
  copyFileSync(`${root}/bindings/js/src/index.d.ts`, `${root}/dist/${file}`);
}
