// A page that imports the installed package works with bundlers as they come.
import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'node:test';
import { promisify } from 'node:util';

import * as vite from 'vite';
import webpack from 'webpack';

import { ISOLATION } from '../scripts/serve.js';
import { it, openPage, serveDuring } from './browser.js';
import { root, temporaryFolder } from './helpers.js';
import { writeFiles } from './projects.js';

const PROGRAM = `
  import { env, InferenceSession, Tensor } from 'ferrule/wasm';
  import { arithmetic } from './models.js';

  async function sums() {
    const a = new Tensor('float32', [1, 2], [1, 2]);
    const found = [];
    for (const proxy of [false, true]) {
      Object.assign(env.wasm, { proxy, numThreads: 2 });
      for (const provider of ['wasm', 'webgpu']) {
        const session = await InferenceSession.create(arithmetic, { executionProviders: [provider] });
        found.push(...(await session.run({ a, b: a })).sum.data);
      }
    }
    return found;
  }
  globalThis.result = sums();`;

const pageWith = (script) =>
  `<!doctype html><link rel="icon" href="data:,"><script type="module" src="${script}"></script>`;

function project(t) {
  const folder = temporaryFolder(t);
  for (const name of ['package.json', 'dist']) {
    cpSync(join(root, name), join(folder, 'node_modules/ferrule', name), { recursive: true });
  }
  const common = 'node_modules/onnxruntime-common';
  cpSync(join(root, common), join(folder, common), { recursive: true });
  writeFiles(folder, {
    'package.json': { type: 'module' },
    'index.html': pageWith('/src/index.js'),
    'src/index.js': PROGRAM,
    'src/models.js': readFileSync(new URL('models.js', import.meta.url)),
  });
  return folder;
}

async function assertWorks(t, url) {
  const { page, log } = await openPage(t, url);
  await page.waitForFunction(() => 'result' in globalThis);
  assert.deepEqual(await page.evaluate(() => globalThis.result), [2, 4, 2, 4, 2, 4, 2, 4]);
  assert.deepEqual([page.workers().length, log.filter((line) => /ferrule/i.test(line))], [3, []]);
}

describe('a bundled page', () => {
  it('works from vite build', async (t) => {
    const folder = project(t);
    await vite.build({ root: folder, logLevel: 'warn' });
    await assertWorks(t, (await serveDuring(t, { '/': join(folder, 'dist') })).origin);
  });

  it("works on Vite's development server", async (t) => {
    const options = { host: '127.0.0.1', port: 0, headers: ISOLATION };
    const server = await vite.createServer({ root: project(t), logLevel: 'warn', server: options });
    t.after(() => server.close());
    await assertWorks(t, (await server.listen()).resolvedUrls.local[0]);
  });

  it('works from webpack', async (t) => {
    const [folder, mode] = [project(t), 'production'];
    const path = join(folder, 'dist');
    const { compilation } = await promisify(webpack)({ context: folder, mode, output: { path } });
    // Its hints about the size of assets are the only warnings allowed.
    const faults = [...compilation.errors, ...compilation.warnings].map(({ message }) => message);
    assert.deepEqual(
      faults.filter((fault) => !/size limit|performance/.test(fault)),
      [],
    );
    writeFiles(path, { 'index.html': pageWith('main.js').replace('type="module"', 'defer') });
    await assertWorks(t, (await serveDuring(t, { '/': path })).origin);
  });
});
