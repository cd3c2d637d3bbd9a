// What only WebAssembly does, in Node.js. Each case has a process, since an instance is global.
import assert from 'node:assert/strict';
import { cpSync, existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';

import { execute, inNewProcess, root, temporaryFolder, withoutWasm } from './helpers.js';

const PRELUDE = `
  const create = (model, options) =>
    ort.InferenceSession.create(model, { executionProviders: ['wasm'], ...options });
  const sum = (session) => session.run(operands()).then(({ sum }) => sum.data.join(), (error) => error.message);`;

const linesOf = async (source) =>
  (await inNewProcess(PRELUDE + source)).stdout.trimEnd().split('\n');

describe('WebAssembly in Node.js', () => {
  const options = { skip: withoutWasm };

  it('runs in a proxy, which can be stopped and lets the process end', options, async () => {
    const lines = await linesOf(`
      Object.assign(ort.env.wasm, { proxy: true, numThreads: 2 });
      const [endless, stop] = [await create(models.counter), {}];
      setTimeout(() => (stop.terminate = true), 50);
      console.log(await endless.run(countTo(), stop).catch((error) => error.message));
      console.log(await sum(await create(models.arithmetic)));`);
    assert.match(lines[0], /terminate flag/);
    assert.equal(lines[1], '4,6');
  });

  it('fills its 4 GB, says so, and works in all of them afterwards', options, async () => {
    const lines = await linesOf(`
      const { model, node, port } = models;
      // Each session keeps the gigabyte that its run needed.
      const hoarder = model({
        nodes: [node('Gather', ['x', 'at'], ['first']), node('Expand', ['first', 'size'], ['all']), node('ReduceSum', ['all'], ['y'])],
        weights: [models.weight('size', 'int64', [1], BigInt64Array.of(2n ** 28n))],
        inputs: [port('x', 'float32', [1]), port('at', 'int64', [1])],
        outputs: [port('y', 'float32')],
      });
      const feeds = { x: new ort.Tensor('float32', [0]), at: new ort.Tensor('int64', [0]) };
      const [bystander, held] = [await create(models.arithmetic), []];
      try {
        for (;;) await held[held.push(await create(hoarder)) - 1].run(feeds);
      } catch (error) {
        console.log(held.length, error.message);
      }
      // These lie above 2 GB, where an address looks negative.
      const text = await create(models.cast('float32', 'string'));
      const x = new ort.Tensor('float32', new Float32Array(2 ** 22).fill(1.5, 2 ** 22 - 1));
      const copy = await create(models.cast('float32', 'float64'));
      console.log(await sum(bystander), (await copy.run({ x })).y.data.at(-1), (await text.run({ x: feeds.x })).y.data[0]);
      await held[0].release();
      console.log((await held[3].run(feeds)).y.data[0]);`);
    assert.match(lines[0], /^4 .*out of memory.*WebAssembly has 3\d\d\d MB now/);
    assert.deepEqual(lines.slice(1), ['4,6 1.5 0', '0']);
  });

  it('gives new sessions a new instance after a trap', options, async () => {
    const lines = await linesOf(`
      const { instantiate } = WebAssembly;
      WebAssembly.instantiate = async (...args) => {
        WebAssembly.instantiate = instantiate;
        const trap = () => { throw new WebAssembly.RuntimeError('unreachable'); };
        return { exports: { ...(await instantiate(...args)).exports, fr_run_begin: trap } };
      };
      const doomed = await create(models.arithmetic, { intraOpNumThreads: 2 });
      console.log(await sum(doomed));
      await doomed.release();
      console.log(await sum(await create(models.arithmetic)));`);
    assert.match(lines[0], /module stopped \(unreachable\); create its sessions again/);
    assert.equal(lines[1], '4,6');
  });

  it('is left out of a build without its toolchain, which says so', async (t) => {
    const copy = temporaryFolder(t);
    for (const name of ['package.json', 'CMakeLists.txt', 'include', 'cmake', 'bindings/js']) {
      cpSync(join(root, name), join(copy, name), { recursive: true });
    }
    symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
    const env = { ...process.env, WASI_SDK_PATH: join(copy, 'absent') };
    const run = (...words) => execute(process.execPath, words, { cwd: copy, env });
    assert.match((await run('bindings/js/scripts/build-wasm.js')).stderr, /NOT built.*clang-19/s);
    await run('bindings/js/scripts/build.js');
    assert.ok(!existsSync(join(copy, 'build/wasm')));
    const program = `import('./dist/web.mjs').then((ort) => ort.InferenceSession.create(new Uint8Array(1)))`;
    await assert.rejects(run('--eval', program), /has no WebAssembly, because .* without clang 19/);
  });
});
