// One trial, as a page that wants its first answer as soon as it can have it.
import { GPUS } from './gpus.js';

/** After one second, onnxruntime-web can still be three times slower than it ends up. */
const WARM_UP_MS = 4000;
const TIMED_MS = 700;
const LEAST_SAMPLE_MS = 2;
const ARRAYS = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array };

async function repeat(run, duration, callsPerSample, leastSamples) {
  const samples = [];
  for (
    const end = performance.now() + duration;
    performance.now() < end || samples.length < leastSamples;
  ) {
    const start = performance.now();
    for (let call = 0; call < callsPerSample; call++) await run();
    samples.push((performance.now() - start) / callsPerSample);
  }
  return samples.sort((a, b) => a - b)[samples.length >> 1];
}

async function readFeed({ name, type, dims }) {
  const bytes = await (await fetch(`/feeds/${name}`)).arrayBuffer();
  return [name, type, new ARRAYS[type](bytes), dims];
}

/** The result of `work`, and how often it called these methods, each an object and a name. */
async function counting(methods, work) {
  let count = 0;
  for (const [owner, name] of methods) {
    owner[name] = new Proxy(owner[name], { apply: (...call) => (count++, Reflect.apply(...call)) });
  }
  return [await work(), count];
}

async function measure({ script, model, feeds, provider, flags }) {
  const reading = Promise.all(feeds.map(readFeed));
  const { env, InferenceSession, Tensor } = await import(script);
  Object.assign(env.wasm, flags);
  env.webgpu.powerPreference = 'high-performance';
  const session = await InferenceSession.create(model, { executionProviders: [provider] });
  const tensors = Object.fromEntries(
    (await reading).map(([name, ...tensor]) => [name, new Tensor(...tensor)]),
  );
  const run = () => session.run(tensors);
  await run();
  const firstAnswerMs = performance.now();

  // The browser compiles hot code again while it runs, and its clock is coarse.
  const roughMs = await repeat(run, WARM_UP_MS, 1, 1);
  const latencyMs = await repeat(run, TIMED_MS, Math.ceil(LEAST_SAMPLE_MS / (roughMs || 0.005)), 3);
  const gpu = GPUS[provider];
  const [results, dispatches] = await counting(gpu?.dispatchers() ?? [], run);
  const outputs = Object.values(results).map(
    ({ data }) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength),
  );
  return { firstAnswerMs, latencyMs, dispatches, adapter: (await gpu?.adapter()) ?? '', outputs };
}

globalThis.result = measure(JSON.parse(new URLSearchParams(location.search).get('trial')));
