// Memory stays flat over 100,000 runs and 1,000 sessions, and an idle session uses no CPU.
import assert from 'node:assert/strict';
import { it } from 'node:test';

import { inNewProcess } from '../helpers.js';

/** Prints the memory in use after each tenth of either part, and then a second's CPU time. */
const soak = `
  const open = () => ort.InferenceSession.create(models.arithmetic, { executionProviders: ['cpu'] });
  async function run(session, turn) {
    const rows = 1 + ((turn * 31) % 97);
    const a = new ort.Tensor(new Float32Array(rows * 2).fill(rows), [rows, 2]);
    const { product } = await session.run({ a, b: a });
    if (product.data.at(-1) !== rows * rows) throw Error('a wrong product');
  }
  async function repeat(count, action) {
    const sizes = [];
    for (let turn = 1; turn <= count; turn++) {
      await action(turn);
      if (turn % 100 === 0) await new Promise(setImmediate); // Finalisers wait for this.
      if (turn % (count / 10)) continue;
      gc();
      await new Promise(setImmediate);
      const { rss, heapUsed } = process.memoryUsage();
      sizes.push({ rss, heapUsed });
    }
    return sizes;
  }
  const session = await open();
  await repeat(100_000, (turn) => run(session, turn)); // V8 takes this long to settle.
  const runs = await repeat(100_000, (turn) => run(session, turn));
  const cycles = await repeat(1000, async (turn) => {
    const brief = await open();
    await run(brief, turn);
    await brief.release();
  });
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const before = process.cpuUsage();
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const { user, system } = process.cpuUsage(before);
  await session.release();
  console.log(JSON.stringify({ runs, cycles, idleMicroseconds: user + system }));`;

/** From the first half to the second. The least counts, since the collector comes and goes. */
function growth(sizes, field) {
  const least = (part) => Math.min(...part.map((size) => size[field]));
  return least(sizes.slice(7)) - least(sizes.slice(2, 5));
}

it('the addon lasts a soak', async (t) => {
  // Left alone, V8's young generation grows by tens of megabytes, and the memory of its optimising
  // compiler comes and goes by more than the bound.
  const flags = ['--expose-gc', '--max-semi-space-size=1', '--no-opt'];
  const { stdout } = await inNewProcess(soak, flags, { timeout: 0 });
  const { idleMicroseconds, ...parts } = JSON.parse(stdout);
  for (const [part, sizes] of Object.entries(parts)) {
    const [resident, heap] = [growth(sizes, 'rss'), growth(sizes, 'heapUsed')];
    t.diagnostic(`${part}: resident memory grew by ${resident} bytes, and the heap by ${heap}`);
    assert.ok(resident < 2 ** 20 && heap < 2 ** 18, JSON.stringify(sizes));
  }
  assert.ok(idleMicroseconds < 20_000, `used ${idleMicroseconds} us of an idle second`);
});
