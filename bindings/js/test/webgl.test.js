// The webgl provider's use of the browser. What it computes is tested in tests/gpu.
/* global ort, models, sum, failure, create, dense, calls, contexts, replace */
import assert from 'node:assert/strict';
import { describe } from 'node:test';

import { it, openBlank } from './browser.js';

/**
 * Adds the globals `create(model, providers)`; `dense`, a layer with the function that checks it;
 * `calls`, which counts WebGL's by name; `contexts`; and `replace(name, function)` for its methods.
 */
async function openWatched(t) {
  const opened = await openBlank(t);
  await opened.page.evaluate(() => {
    const { model, node, port, weight } = models;
    const [calls, contexts, methods] = [{}, new Set(), WebGL2RenderingContext.prototype];
    const replace = (name, replacement) => {
      const original = methods[name];
      methods[name] = function (...args) {
        return replacement(original.bind(this, ...args), this, ...args);
      };
      return () => (methods[name] = original);
    };
    const counted = 'createTexture deleteTexture texSubImage2D linkProgram drawArrays readPixels';
    for (const name of counted.split(' ')) {
      replace(name, (call, gl) => {
        contexts.add(gl);
        calls[name] = (calls[name] ?? 0) + 1;
        return call();
      });
    }
    const reversal = Float32Array.from({ length: 64 }, (_, i) => (i >> 3) + (i & 7) === 7);
    const dense = {
      model: model({
        nodes: [node('MatMul', ['x', 'w'], ['p']), node('Relu', ['p'], ['y'])],
        weights: [weight('w', 'float32', [8, 8], reversal)],
        inputs: [port('x', 'float32', ['rows', 8])],
        outputs: [port('y', 'float32', ['rows', 8])],
      }),
      async isRight(session, rows) {
        const data = Float32Array.from({ length: rows * 8 }, (_, i) => (i % 3 ? i : -i));
        const { y } = await session.run({ x: new ort.Tensor(data, [rows, 8]) });
        return y.size === data.length && y.data.every((x, i) => x === Math.max(data[i ^ 7], 0));
      },
    };
    const create = (model, executionProviders = ['webgl'], options = {}) =>
      ort.InferenceSession.create(model, { executionProviders, ...options });
    Object.assign(globalThis, { create, dense, calls, contexts, replace });
  });
  return opened;
}

describe('webgl', () => {
  for (const proxy of [false, true]) {
    it(`runs a model ${proxy ? 'in the proxy' : 'in the page'}, as its profile shows`, async (t) => {
      const { page } = await openWatched(t);
      const printing = page.waitForEvent('console', (message) =>
        message.text().includes('op_name'),
      );
      const isRight = await page.evaluate(async (proxy) => {
        ort.env.wasm.proxy = proxy;
        const session = await create(dense.model, ['webgl'], { enableProfiling: true });
        const results = await Promise.all([3, 1001, 0].map((rows) => dense.isRight(session, rows)));
        await session.release();
        return results;
      }, proxy);
      assert.deepEqual(isRight, [true, true, true]);
      const events = JSON.parse((await printing).text());
      const providers = new Set(events.flatMap(({ args }) => args.provider ?? []));
      assert.deepEqual([...providers], ['WebGLExecutionProvider']);
    });
  }

  it('keeps weights, textures and programs, until the session is released', async (t) => {
    const { page } = await openWatched(t);
    const { warm, resized, leftAfter } = await page.evaluate(async () => {
      const callsOf = async (work) => {
        const before = { ...calls };
        await work();
        const made = Object.entries(calls).map(([name, count]) => [name, count - before[name]]);
        return Object.fromEntries(made.filter(([, count]) => count));
      };
      const session = await create(dense.model);
      for (let run = 0; run < 2; run++) await dense.isRight(session, 5);
      const warm = await callsOf(() => dense.isRight(session, 5));
      const resized = await callsOf(() => dense.isRight(session, 7));
      await session.release();
      const leftAfter = [];
      for (let round = 0; round < 2; round++) {
        const another = await create(dense.model);
        await dense.isRight(another, 5);
        await another.release();
        leftAfter.push([calls.createTexture - calls.deleteTexture, calls.linkProgram]);
      }
      return { warm, resized, leftAfter };
    });
    assert.deepEqual(warm, { texSubImage2D: 1, drawArrays: 1, readPixels: 1 });
    assert.equal(resized.linkProgram, undefined);
    assert.deepEqual(leftAfter[0], leftAfter[1]);
    assert.equal(leftAfter[1][1], 1);
  });

  it('folds a tensor to fit a small limit, and refuses one that cannot', async (t) => {
    const { page } = await openWatched(t);
    const [fits, refusal, longest, recovers] = await page.evaluate(async () => {
      let longest = 0;
      replace('getParameter', (call, gl, name) => (name === gl.MAX_TEXTURE_SIZE ? 64 : call()));
      replace('texStorage2D', (call, ...args) => {
        longest = Math.max(longest, ...args.slice(-2));
        call();
      });
      const session = await create(dense.model);
      const fits = await dense.isRight(session, 2048);
      const refusal = await failure(dense.isRight(session, 2049));
      return [fits, refusal, longest, await dense.isRight(session, 9)];
    });
    assert.deepEqual([fits, longest, recovers], [true, 64, true]);
    assert.match(refusal, /largest texture here has 65536; use smaller inputs, or the wasm/);
  });

  it('gives its outputs on the CPU, wherever they are preferred', async (t) => {
    const { page } = await openWatched(t);
    const options = { preferredOutputLocation: 'gpu-buffer' };
    const running = page.evaluate(
      async (options) => dense.isRight(await create(dense.model, ['webgl'], options), 3),
      options,
    );
    assert.ok(await running);
  });

  const LACKS = {
    'WebGL 2': [
      /no WebGL 2 context; turn on/,
      () => (HTMLCanvasElement.prototype.getContext = () => null),
    ],
    'float targets': [/float textures .*; update/, () => replace('getExtension', () => null)],
  };
  for (const [lack, [reason, arrange]] of Object.entries(LACKS)) {
    it(`without ${lack}, says so and lets the next provider run`, async (t) => {
      const { page, log } = await openWatched(t);
      await page.evaluate(arrange);
      assert.match(await page.evaluate(() => failure(create(models.arithmetic))), reason);
      const sums = page.evaluate(async () =>
        sum(await create(models.arithmetic, ['webgl', 'wasm'])),
      );
      assert.deepEqual(await sums, [2, 4]);
      assert.match(log.join('\n'), /the webgl provider is not available/);
      assert.match(log.join('\n'), reason);
    });
  }

  it('reports exhausted memory, and goes on afterwards', async (t) => {
    const { page } = await openWatched(t);
    const [loading, running, recovers] = await page.evaluate(async () => {
      const session = await create(dense.model);
      const errors = [];
      replace('getError', (call) => errors.pop() ?? call());
      const restore = replace('texStorage2D', (call, gl) => errors.push(gl.OUT_OF_MEMORY));
      const messages = [
        await failure(create(dense.model)),
        await failure(dense.isRight(session, 9)),
      ];
      restore();
      return [...messages, await dense.isRight(session, 9)];
    });
    assert.match(loading, /WebGL is out of memory: use smaller inputs/);
    assert.match(running, /WebGL is out of memory: use smaller inputs/);
    assert.ok(recovers);
  });

  it("reports a driver's refusal of a kernel, each time", async (t) => {
    const { page } = await openWatched(t);
    const messages = await page.evaluate(async () => {
      replace('compileShader', (call, gl, shader) => {
        gl.shaderSource(shader, 'nonsense');
        call();
      });
      const session = await create(dense.model);
      return [await failure(dense.isRight(session, 2)), await failure(dense.isRight(session, 2))];
    });
    for (const message of messages) assert.match(message, /cannot compile a kernel.*nonsense/);
  });

  for (const moment of ['between runs', 'during a run']) {
    it(`fails once the context is lost ${moment}, and starts afresh`, async (t) => {
      const { page, uncaught } = await openWatched(t);
      const [first, second, recovers] = await page.evaluate(async (moment) => {
        const session = await create(dense.model);
        await dense.isRight(session, 4);
        const loser = [...contexts][0].getExtension('WEBGL_lose_context');
        const restore = replace('drawArrays', () => loser.loseContext());
        if (moment === 'between runs') loser.loseContext();
        const run = () => failure(dense.isRight(session, 4));
        const messages = [await run(), await run()];
        restore();
        await session.release();
        return [...messages, await dense.isRight(await create(dense.model), 4)];
      }, moment);
      assert.match(first, /the WebGL context is lost.*; create the session again/);
      assert.deepEqual([second, recovers, uncaught], [first, true, []]);
    });
  }
});
