// Times one package on one model, and prints the median in milliseconds. The feeds' elements are in
// files of the current folder, and the outputs' go there.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const ARRAYS = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array };

const trial = JSON.parse(process.argv[2]);
const { InferenceSession, Tensor } = createRequire(import.meta.url)(trial.runtime);

const feeds = {};
for (const [name, [type, dims]] of Object.entries(trial.feeds)) {
  feeds[name] = new Tensor(type, new ARRAYS[type](new Uint8Array(readFileSync(name)).buffer), dims);
}
const session = await InferenceSession.create(trial.model, { intraOpNumThreads: trial.threads });

async function medianOver(seconds, leastRuns) {
  const times = [];
  const deadline = performance.now() + seconds * 1000;
  for (let start; (start = performance.now()) < deadline || times.length < leastRuns;) {
    await session.run(feeds);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

const outputs = Object.values(await session.run(feeds));
outputs.forEach(({ data }, index) => writeFileSync(`${index}.output`, data));
// Until V8 has compiled the code around the call, and has begun to collect the outputs.
await medianOver(trial.seconds / 2, 50);
console.log(await medianOver(trial.seconds, 5));
