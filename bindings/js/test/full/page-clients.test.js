// A published package does its job in a bundled page, untouched, through an `overrides` entry.
import assert from 'node:assert/strict';
import { join } from 'node:path';

import * as vite from 'vite';

import { it, openPage, serveDuring } from '../browser.js';
import { temporaryFolder } from '../helpers.js';
import { npm, pack, runNode, writeFiles } from '../projects.js';
import { fetchMiniLm, HUB_CACHE, SENTENCES } from './hub.js';

const embedding = (models, choices) => `
  import { env, pipeline } from '@huggingface/transformers';
  Object.assign(env, { localModelPath: ${JSON.stringify(models)}, allowLocalModels: true, allowRemoteModels: false });
  async function embed(options) {
    const extract = await pipeline('feature-extraction', 'Xenova/all-MiniLM-L6-v2', options);
    return (await extract(${JSON.stringify(SENTENCES)}, { pooling: 'mean', normalize: true })).tolist();
  }
  globalThis.result = Promise.all(${JSON.stringify(choices)}.map((options) => embed(options)));`;

const EXACT = { dtype: 'fp32' };

async function embedsInAPage(t) {
  await fetchMiniLm();
  const project = temporaryFolder(t);
  const tarball = `file:${await pack(project)}`;
  writeFiles(project, {
    'package.json': {
      dependencies: { '@huggingface/transformers': '4.3.2' },
      overrides: { 'onnxruntime-node': tarball, 'onnxruntime-web': tarball },
    },
    'index.html': '<!doctype html><script type="module" src="/page.js"></script>',
    // In a browser, the default is the 8-bit model.
    'page.js': embedding('/models/', [EXACT, {}, { ...EXACT, device: 'webgpu' }]),
    'native.mjs': `${embedding(HUB_CACHE, [EXACT])} console.log(JSON.stringify(await result));`,
  });
  await npm(project, ['install']);
  await vite.build({ root: project, logLevel: 'error' });

  const server = await serveDuring(t, { '/models/': HUB_CACHE, '/': join(project, 'dist') });
  const { page, requests } = await openPage(t, server.origin);
  const [exact, quantised, onGpu] = await page.evaluate(() => globalThis.result);
  const [expected] = JSON.parse((await runNode(project, 'native.mjs')).stdout);
  const errorOf = (found) =>
    Math.max(...expected.map((row, i) => Math.hypot(...row.map((x, j) => x - found[i][j]))));
  assert.equal(expected.flat().length, 3 * 384);
  assert.ok(errorOf(exact) < 1e-4, `float32: ${errorOf(exact)}`);
  assert.ok(errorOf(onGpu) < 1e-3, `webgpu: ${errorOf(onGpu)}`);
  assert.ok(errorOf(quantised) < 0.2, `8 bits: ${errorOf(quantised)}`);
  assert.match(
    requests.filter((url) => url.endsWith('.wasm')).join(),
    /^[^,]*ferrule-relaxed[^,]*$/,
  );
  assert.deepEqual(
    requests.filter((url) => !url.startsWith(server.origin)),
    [],
  );
}

it('@huggingface/transformers embeds sentences in a page', embedsInAPage, 900_000);
