// The addon's runs happen on other threads. A run that never ends shows that without a clock.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { describe, it } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

import { InferenceSession } from 'ferrule';

import { countTo, describeEngines, inNewProcess } from './helpers.js';
import { counter } from './models.js';

/** A worker that posts the total up to 100, and then starts `endless` runs. */
function startWorker(options, endless) {
  const helpers = new URL('helpers.js', import.meta.url);
  const source = `(async () => {
    const { parentPort, workerData } = require('node:worker_threads');
    const { InferenceSession } = await import('${import.meta.resolve('ferrule')}');
    const { countTo } = await import('${helpers}');
    const session = await InferenceSession.create(workerData.model, workerData.options);
    const { total } = await session.run(countTo(100n));
    for (let i = 0; i < ${endless}; i++) session.run(countTo());
    parentPort.postMessage(total.data[0]);
  })()`;
  return new Worker(source, { eval: true, workerData: { model: counter, options } });
}

describe('the addon', () => {
  it('leaves the event loop and file calls free, and stops the runs that are told to', async () => {
    const session = await InferenceSession.create(counter);
    const [first, rest] = [{}, { terminate: false }];
    const firstRun = assert.rejects(session.run(countTo(), first), /terminate/);
    assert.equal((await session.run(countTo(100n))).total.data[0], 4950n);

    // More than there are threads in libuv's pool.
    const others = Array.from({ length: 8 }, () => session.run(countTo(), rest));
    const ended = Promise.allSettled(others);
    assert.ok((await readFile(new URL(import.meta.url))).length > 0);
    first.terminate = true;
    await firstRun;
    assert.equal(await Promise.race([...others, setTimeout(50, 'still running')]), 'still running');

    const releasing = session.release();
    rest.terminate = true;
    for (const { reason } of await ended) assert.match(reason.message, /terminate/);
    await releasing;
  });

  it('lets a worker be terminated in the middle of runs', async () => {
    const extra = { ferrule: { use_per_session_threads: false } };
    for (const options of [{}, { extra }]) {
      const worker = startWorker(options, 6);
      assert.deepEqual(await once(worker, 'message'), [4950n]);
      assert.equal(await worker.terminate(), 1);
    }
  });

  it('lets the process exit or fail in the middle of runs', async () => {
    const start = `
      const session = await ort.InferenceSession.create(models.counter);
      for (let i = 0; i < 6; i++) session.run(countTo());
      ort.InferenceSession.create(models.counter);
      await new Promise((resolve) => setTimeout(resolve, 10));`;
    await assert.rejects(inNewProcess(`${start} process.exit(7)`), { code: 7, stderr: '' });
    await assert.rejects(inNewProcess(`${start} throw Error('own')`), { code: 1, stderr: /own/ });
  });

  it('keeps what a run needs from the collector, and gives it the rest', async () => {
    const { stdout } = await inNewProcess(
      `const size = 2 ** 21;
      async function once() {
        const session = await ort.InferenceSession.create(models.cast('float32', 'float64'));
        const running = session.run({ x: new ort.Tensor(new Float32Array(size).fill(3)) });
        gc();
        return (await running).y.data[size - 1];
      }
      const values = new Set([await once()]);
      const before = process.memoryUsage.rss();
      for (let i = 0; i < 30; i++) values.add(await once());
      console.log(JSON.stringify([[...values], process.memoryUsage.rss() - before]));`,
      ['--expose-gc'],
    );
    const [values, growth] = JSON.parse(stdout);
    assert.deepEqual(values, [3]);
    const outputs = 30 * 2 ** 21 * 8;
    assert.ok(growth < outputs / 2, `grew by ${growth} bytes`);
  });
});

describeEngines('a session', ({ it, open, provider }) => {
  it('refuses a run that is already told to terminate', async (t) => {
    const session = await open(t, counter);
    await assert.rejects(session.run(countTo(), { terminate: true }), /terminated/);
  });

  it('works in several workers at once, and lets each end', async () => {
    const workers = [1, 2].map(() => startWorker({ executionProviders: [provider] }, 0));
    const events = workers.flatMap((worker) => [once(worker, 'message'), once(worker, 'exit')]);
    assert.deepEqual(await Promise.all(events), [[4950n], [0], [4950n], [0]]);
  });

  it('keeps the process alive for a run, and for no longer', async () => {
    const { stdout } = await inNewProcess(`
      ort.InferenceSession.create(models.counter, { executionProviders: ['${provider}'] })
        .then((session) => session.run(countTo(200000n)))
        .then(({ total }) => console.log(total.data[0]));`);
    assert.equal(stdout, '19999900000n\n');
  });
});
