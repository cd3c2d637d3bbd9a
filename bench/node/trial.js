// Times one package on one model, and prints the median as `ferrule bench --json` does. The feeds'
// elements are in files of the trial's folder, and the outputs' go there.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const ARRAYS = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array };

const trial = JSON.parse(process.argv[2]);
const { InferenceSession, Tensor } = createRequire(import.meta.url)(trial.runtime);

const feeds = {};
for (const [name, [type, dims]] of Object.entries(trial.feeds)) {
  const { buffer } = new Uint8Array(readFileSync(`${trial.folder}/${name}`));
  feeds[name] = new Tensor(type, new ARRAYS[type](buffer), dims);
}
const session = await InferenceSession.create(trial.model, { intraOpNumThreads: trial.threads });

const outputs = Object.values(await session.run(feeds));
outputs.forEach(({ data }, index) => writeFileSync(`${trial.folder}/${index}.output`, data));
for (let i = 0; i < trial.warmUpRuns; i++) await session.run(feeds);

const times = [];
const deadline = performance.now() + trial.seconds * 1000;
for (let start; (start = performance.now()) < deadline;) {
  await session.run(feeds);
  times.push(performance.now() - start);
}
times.sort((a, b) => a - b);
console.log(JSON.stringify({ latency_ms: { p50: times[times.length >> 1] } }));
