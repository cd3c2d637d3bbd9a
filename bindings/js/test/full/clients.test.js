// Published packages do their jobs, untouched, through an `overrides` entry.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, it } from 'node:test';

import { InferenceSession, Tensor } from 'ferrule';

import { floats, temporaryFolder } from '../helpers.js';
import { npm, pack, runNode, writeFiles } from '../projects.js';
import { fetchMiniLm, fromHub, HUB_CACHE, SENTENCES } from './hub.js';

const CLIENTS = { '@huggingface/transformers': '4.3.2', '@ricky0123/vad-node': '0.0.3' };

const projects = { ferrule: temporaryFolder({ after }), real: temporaryFolder({ after }) };

before(async () => {
  const tarball = `file:${await pack(projects.ferrule)}`;
  const overrides = { 'onnxruntime-node': tarball, 'onnxruntime-web': tarball };
  writeFiles(projects.ferrule, { 'package.json': { dependencies: CLIENTS, overrides } });
  await npm(projects.ferrule, ['install']);
  // onnxruntime-node's script only downloads its CUDA provider.
  writeFiles(projects.real, { 'package.json': { dependencies: CLIENTS } });
  await npm(projects.real, ['install', '--ignore-scripts']);
});

/** The `result` that a module leaves, with Ferrule and with onnxruntime-node. */
async function onBoth(source, files = {}) {
  const results = [];
  for (const [name, project] of Object.entries(projects)) {
    const report = `
      const { env: { versions } } = (await import('node:module')).createRequire(import.meta.url)('onnxruntime-node');
      console.log(JSON.stringify({ result, isFerrule: 'ferrule' in versions }));`;
    writeFiles(project, { ...files, 'job.mjs': source + report });
    const { stdout } = await runNode(project, 'job.mjs');
    const { result, isFerrule } = JSON.parse(stdout.trimEnd().split('\n').at(-1));
    assert.equal(isFerrule, name === 'ferrule');
    results.push(result);
  }
  return results;
}

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

it('@huggingface/transformers embeds sentences', async () => {
  await fetchMiniLm();
  const [found, expected] = await onBoth(`
    import { env, pipeline } from '@huggingface/transformers';
    Object.assign(env, { localModelPath: ${JSON.stringify(HUB_CACHE)}, allowRemoteModels: false });
    const embed = await pipeline('feature-extraction', 'Xenova/all-MiniLM-L6-v2', { dtype: 'fp32' });
    const sentences = ${JSON.stringify(SENTENCES)};
    const result = (await embed(sentences, { pooling: 'mean', normalize: true })).tolist();
    await embed.dispose();`);
  const [cat, kitten, rates] = found;
  assert.equal(cat.length, 384);
  assert.ok(dot(cat, kitten) > 0.6 && dot(cat, rates) < 0.2);
  const errors = found.map((row, i) => Math.hypot(...row.map((x, j) => x - expected[i][j])));
  assert.ok(Math.max(...errors) < 1e-4, `errors: ${errors}`);
});

/** "A small cat is sleeping on the sofa", in one of Piper's voices. */
async function speak() {
  const voice = 'en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx';
  const config = JSON.parse(readFileSync(await fromHub('rhasspy/piper-voices', `${voice}.json`)));
  const phonemes = `^${[...'ɐ smˈɔːl kˈæt ɪz slˈiːpɪŋ ɔnðə sˈoʊfə.'].join('_')}_$`;
  const ids = [...phonemes].flatMap((phoneme) => config.phoneme_id_map[phoneme]);
  const session = await InferenceSession.create(await fromHub('rhasspy/piper-voices', voice));
  const { output } = await session.run({
    input: new Tensor('int64', ids, [1, ids.length]),
    input_lengths: new Tensor('int64', [ids.length]),
    scales: floats([0, 1, 0]),
  });
  await session.release();
  return { samples: output.data, rate: config.audio.sample_rate };
}

it('@ricky0123/vad-node finds speech in a recording', async () => {
  const { samples, rate } = await speak();
  const length = samples.length / rate;
  const starts = [2, 4 + length];
  const recording = new Float32Array(6 * rate + 2 * samples.length);
  for (const start of starts) recording.set(samples, Math.round(start * rate));

  const [found, expected] = await onBoth(
    `import { readFileSync } from 'node:fs';
    import vad from '@ricky0123/vad-node';
    const audio = new Float32Array(new Uint8Array(readFileSync('recording.f32')).buffer);
    const detector = await vad.NonRealTimeVAD.new();
    const result = [];
    for await (const { start, end } of detector.run(audio, ${rate})) result.push([start, end]);`,
    { 'recording.f32': recording },
  );
  assert.deepEqual(found, expected);
  assert.equal(found.length, starts.length);
  // The detector waits for 8 frames of 96 ms before it calls speech ended.
  for (const [index, [start, end]] of found.entries()) {
    assert.ok(Math.abs(start / 1000 - starts[index]) < 0.3, `starts at ${start} ms`);
    assert.ok(Math.abs(end / 1000 - 0.768 - starts[index] - length) < 0.4, `ends at ${end} ms`);
  }
});
