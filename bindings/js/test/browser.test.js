/* global ort, models, sum, failure */
import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'node:test';

import { InferenceSession } from 'ferrule';

import { ISOLATION } from '../scripts/serve.js';
import { it, openBlank, reply, serveDuring } from './browser.js';
import { root } from './helpers.js';
import { arithmetic, scaleBy } from './models.js';

const DIST = join(root, 'dist');
/** A valid module that is not Ferrule's. */
const FOREIGN_MODULE = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);

const modulesOf = ({ server }) => server.requests.filter((path) => path.endsWith('.wasm'));
const loadLines = (log) => log.flatMap((line) => line.match(/kernels: .*/) ?? []);

/** Runs `arithmetic` in a new session, with these flags in env.wasm. */
async function assertSums(page, flags = {}) {
  const found = await page.evaluate(async (flags) => {
    Object.assign(ort.env.wasm, flags);
    return sum(await ort.InferenceSession.create(models.arithmetic, { logSeverityLevel: 1 }));
  }, flags);
  assert.deepEqual(found, [2, 4]);
}

/** The sum of all elements of two products of 256 x 256 matrices: enough work to share. */
function sumOfProducts(page, options) {
  return page.evaluate(async (options) => {
    const { model, node, port } = models;
    const branches = model({
      nodes: [
        node('MatMul', ['x', 'x'], ['p']),
        node('Gemm', ['x', 'x'], ['q'], { transB: 1 }),
        node('Add', ['p', 'q'], ['y']),
      ],
      inputs: [port('x', 'float32', [256, 256])],
      outputs: [port('y', 'float32', [256, 256])],
    });
    const session = await ort.InferenceSession.create(branches, {
      ...options,
      logSeverityLevel: 1,
    });
    const x = new ort.Tensor('float32', new Float32Array(256 * 256).fill(2), [256, 256]);
    const totals = new Set();
    for (let i = 0; i < 30; i++)
      totals.add((await session.run({ x })).y.data.reduce((a, b) => a + b));
    await session.release();
    return [...totals];
  }, options);
}
const SUM_OF_PRODUCTS = [256 ** 3 * 8];

describe('the modules', () => {
  it('are each at most 1.5 MB', () => {
    for (const variant of ['scalar', 'simd128', 'relaxed']) {
      assert.ok(statSync(join(DIST, `ferrule-${variant}.wasm`)).size <= 1.5e6);
    }
  });

  for (const [simd, variant] of [
    [undefined, 'relaxed'],
    ['fixed', 'simd128'],
    [false, 'scalar'],
  ]) {
    it(`are chosen by simd: ${simd}, and only that one is downloaded`, async (t) => {
      const opened = await openBlank(t);
      await assertSums(opened.page, { simd, numThreads: 1 });
      assert.deepEqual(modulesOf(opened), [`/dist/ferrule-${variant}.wasm`]);
      assert.deepEqual(loadLines(opened.log), [`kernels: ${variant}; threads: 1`]);
    });
  }

  it('load from the folder that wasmPaths names, with the workers', async (t) => {
    const opened = await openBlank(t, { mounts: { '/own/': DIST } });
    await assertSums(opened.page, { wasmPaths: 'own/', numThreads: 2 });
    const fetched = opened.server.requests.filter((path) => /ferrule-/.test(path));
    assert.deepEqual(fetched, ['/own/ferrule-relaxed.wasm', '/own/ferrule-worker.js']);
  });

  it('load from a file that wasmPaths names, whatever its type', async (t) => {
    const bytes = readFileSync(join(DIST, 'ferrule-scalar.wasm'));
    const opened = await openBlank(t, { routes: { '/engine': reply(bytes) } });
    await assertSums(opened.page, { wasmPaths: { wasm: '/engine' }, numThreads: 1 });
    assert.deepEqual(loadLines(opened.log), ['kernels: scalar; threads: 1']);
  });

  it('load from wasmBinary', async (t) => {
    const opened = await openBlank(t);
    await opened.page.evaluate(async () => {
      ort.env.wasm.wasmBinary = await (await fetch('/dist/ferrule-simd128.wasm')).arrayBuffer();
    });
    await assertSums(opened.page);
    assert.deepEqual(modulesOf(opened), ['/dist/ferrule-simd128.wasm']);
  });

  it('load from another origin, with the workers', async (t) => {
    const headers = {
      'Access-Control-Allow-Origin': '*',
      'Cross-Origin-Resource-Policy': 'cross-origin',
    };
    const { origin } = await serveDuring(t, { '/': DIST }, { headers });
    const { page, log } = await openBlank(t, { script: `${origin}/ferrule.min.mjs` });
    await assertSums(page, { numThreads: 2, proxy: true });
    assert.equal(page.workers().length, 2);
    assert.doesNotMatch(log.join(), /did not start/);
  });

  const theirs = '/npm/onnxruntime-web@1.30.0/dist/';
  const file = 'ort-wasm-simd-threaded.asyncify';
  for (const flags of [
    { wasmPaths: theirs },
    { wasmPaths: { wasm: `${theirs}${file}.wasm`, mjs: `${theirs}${file}.mjs` } },
    { wasmBinary: FOREIGN_MODULE },
  ]) {
    it(`are not ONNX Runtime's with ${JSON.stringify(flags).slice(0, 40)}`, async (t) => {
      const opened = await openBlank(t);
      await assertSums(opened.page, flags);
      assert.deepEqual(modulesOf(opened), ['/dist/ferrule-relaxed.wasm']);
      assert.ok(!opened.requests.some((url) => url.includes(theirs)));
    });
  }

  for (const wasmPaths of ['/assets/', { wasm: '/renamed.wasm' }]) {
    it(`are the package's own, with a warning, if ${JSON.stringify(wasmPaths)} is not`, async (t) => {
      const routes = { '/renamed.wasm': reply(FOREIGN_MODULE, 'application/wasm') };
      const { page, log } = await openBlank(t, { routes });
      await assertSums(page, { wasmPaths });
      assert.match(log.join('\n'), /(HTTP 404|is not Ferrule's).*; another copy is used/);
    });
  }

  it('reject when they cannot be downloaded, or not in time, and are tried again', async (t) => {
    const answers = [
      (response) => response.writeHead(503).end(),
      () => {},
      reply(readFileSync(join(DIST, 'ferrule-relaxed.wasm')), 'application/wasm'),
    ];
    const routes = { '/dist/ferrule-relaxed.wasm': (response) => answers.shift()(response) };
    const { page } = await openBlank(t, { routes });
    const create = (initTimeout) =>
      page.evaluate((initTimeout) => {
        ort.env.wasm.initTimeout = initTimeout;
        return failure(ort.InferenceSession.create(models.arithmetic));
      }, initTimeout);
    assert.match(await create(0), /cannot load '.*ferrule-relaxed.wasm': HTTP 503/);
    assert.match(await create(300), /did not start within env.wasm.initTimeout, 300 ms/);
    assert.equal(await create(0), 'no failure');
  });
});

describe('threads in a page', () => {
  it('are shared by its sessions, whose own option wins', async (t) => {
    const { page, log, uncaught } = await openBlank(t);
    await assertSums(page, { numThreads: 2 });
    assert.deepEqual(await sumOfProducts(page, { intraOpNumThreads: 3 }), SUM_OF_PRODUCTS);
    const branching = { executionMode: 'parallel', interOpNumThreads: 2 };
    assert.deepEqual(await sumOfProducts(page, branching), SUM_OF_PRODUCTS);
    assert.deepEqual(
      loadLines(log).map((line) => line.at(-1)),
      ['2', '3', '2'],
    );
    assert.deepEqual([page.workers().length, uncaught], [2, []]);
  });

  it('are one where the page is not isolated', async (t) => {
    const { page, log } = await openBlank(t, { headers: {} });
    const options = { intraOpNumThreads: 4, executionMode: 'parallel' };
    assert.deepEqual(await sumOfProducts(page, options), SUM_OF_PRODUCTS);
    assert.deepEqual([loadLines(log), page.workers()], [['kernels: relaxed; threads: 1'], []]);
  });

  it('cost only speed if they cannot start, but a proxy is an error', async (t) => {
    const routes = { '/dist/ferrule-worker.js': (response) => response.writeHead(404).end() };
    const { page, log } = await openBlank(t, { routes });
    assert.deepEqual(await sumOfProducts(page, { intraOpNumThreads: 2 }), SUM_OF_PRODUCTS);
    assert.match(log.join('\n'), /a thread did not start: .*ferrule-worker.js/);
    await assert.rejects(assertSums(page, { proxy: true }), /worker failed: .*ferrule-worker.js/);
  });

  it("work from the page's own worker", async (t) => {
    const source = `
      import * as ort from '/dist/ferrule.min.mjs';
      import { arithmetic } from '/test/models.js';
      const a = new ort.Tensor('float32', [1, 2], [1, 2]);
      const session = await ort.InferenceSession.create(arithmetic, { intraOpNumThreads: 2 });
      postMessage([...(await session.run({ a, b: a })).sum.data]);`;
    const { page } = await openBlank(t, {
      routes: { '/own.js': reply(source, 'text/javascript') },
    });
    const found = await page.evaluate(() => {
      const worker = new Worker('/own.js', { type: 'module' });
      return new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data)));
    });
    assert.deepEqual(found, [2, 4]);
  });

  it('let the page end a run in the proxy', async (t) => {
    const { page } = await openBlank(t);
    const message = await page.evaluate(async () => {
      ort.env.wasm.proxy = true;
      const session = await ort.InferenceSession.create(models.counter);
      const options = {};
      setTimeout(() => (options.terminate = true), 50);
      return failure(session.run({ count: new ort.Tensor('int64', [2n ** 62n], []) }, options));
    });
    assert.match(message, /terminate flag/);
    await assertSums(page);
  });
});

for (const [title, proxy, headers] of [
  ['on the main thread', false, ISOLATION],
  ['in the proxy', true, ISOLATION],
  ['in the proxy of a page that is not isolated', true, {}],
]) {
  describe(`a session ${title}`, () => {
    async function open(t, routes) {
      const opened = await openBlank(t, { headers, routes });
      await opened.page.evaluate((proxy) => (ort.env.wasm.proxy = proxy), proxy);
      return opened;
    }

    it("loads from URLs and buffers, and leaves the user's buffers whole", async (t) => {
      const weights = new Float32Array([3, 4]);
      const { page } = await open(t, {
        '/m.onnx': reply(scaleBy('w.bin')),
        '/w.bin': reply(Buffer.from(weights.buffer)),
      });
      const found = await page.evaluate(async () => {
        const data = new Uint8Array(new Float32Array([0, 5, 6]).buffer, 4);
        const x = new ort.Tensor('float32', new Float32Array([0, 1, 2]).subarray(1));
        const results = [];
        for (const entry of ['w.bin', { path: 'w.bin', data }]) {
          const session = await ort.InferenceSession.create('m.onnx', { externalData: [entry] });
          results.push(...(await session.run({ x })).y.data);
        }
        return [results, data.length, [...x.data]];
      });
      assert.deepEqual(found, [[3, 8, 5, 12], 8, [1, 2]]);
      assert.deepEqual(await sumOfProducts(page, { intraOpNumThreads: 2 }), SUM_OF_PRODUCTS);
    });

    it('rejects bad input, and others live on', async (t) => {
      const cutShort = (response) =>
        response.setHeader('Content-Length', 999).write('\b', () => response.destroy());
      const { page, uncaught } = await open(t, { '/cut.onnx': cutShort });
      const [messages, after] = await page.evaluate(async () => {
        const { model, node, port } = models;
        const create = (source, options) => ort.InferenceSession.create(source, options);
        const [bystander, released] = [
          await create(models.arithmetic),
          await create(models.arithmetic),
        ];
        await released.release();
        const greedy = await create(
          model({
            nodes: [
              node('Add', ['x', 'y'], ['sums']),
              node('Sub', ['x', 'y'], ['differences']),
              node('MatMul', ['sums', 'differences'], ['c']),
            ],
            inputs: [port('x', 'float32'), port('y', 'float32')],
            outputs: [port('c', 'float32')],
          }),
        );
        const zeros = (...dims) =>
          new ort.Tensor('float32', new Float32Array(dims[0] * dims[1]), dims);
        const table = (side) => greedy.run({ x: zeros(side, 1), y: zeros(1, side) });
        const attempts = [
          () => create('/absent.onnx'),
          () => create('/cut.onnx'),
          () => create(models.arithmetic.slice(0, 40)),
          () => create(models.scaleBy('w.bin')),
          () => create(models.arithmetic, { executionProviders: ['cuda'] }),
          () => bystander.run({ a: zeros(1, 3), b: zeros(1, 2) }),
          () => sum(released),
          () => table(20_000),
          () => table(70_000),
        ];
        const messages = [];
        for (const attempt of attempts) messages.push(await failure(attempt()));
        return [messages, [await sum(bystander), (await table(100)).c.size]];
      });
      const expected = [
        /cannot download '\/absent.onnx': HTTP 404/,
        /cannot download '\/cut.onnx'/,
        /cut off after 40 bytes/,
        /'w.bin'.*externalData/,
        /cuda provider is not available/,
        /input 'a' must have shape/,
        /released/,
        /out of memory.*WebAssembly/,
        /overflows.*WebAssembly/,
      ];
      for (const [index, pattern] of expected.entries()) assert.match(messages[index], pattern);
      assert.deepEqual([after, uncaught], [[[2, 4], 10_000], []]);
    });

    it('prints its profile, and offers its optimised model', async (t) => {
      const { page } = await open(t, { '/m.onnx': reply(arithmetic) });
      const printing = page.waitForEvent('console');
      const offering = page.waitForEvent('download');
      await page.evaluate(async () => {
        const options = { enableProfiling: true, optimizedModelFilePath: 'better.onnx' };
        const session = await ort.InferenceSession.create('m.onnx', options);
        await sum(session);
        session.endProfiling();
      });
      const events = JSON.parse((await printing).text());
      assert.deepEqual(events.flatMap(({ args }) => args.op_name ?? []).sort(), ['Add', 'Mul']);
      const offer = await offering;
      const saved = await InferenceSession.create(await offer.path());
      assert.deepEqual(
        [offer.suggestedFilename(), saved.outputNames],
        ['better.onnx', ['sum', 'product']],
      );
      await saved.release();
    });
  });
}
