// Models from the Hugging Face hub, kept in the cache.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

export const HUB_CACHE = join(
  process.env.FERRULE_CACHE || join(homedir(), '.cache/ferrule'),
  'hub',
);

export async function fromHub(repository, file) {
  const path = join(HUB_CACHE, repository, file);
  if (!existsSync(path)) {
    const response = await fetch(`https://huggingface.co/${repository}/resolve/main/${file}`);
    assert.ok(response.ok, `${repository}/${file}: HTTP ${response.status}`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.partial`, Buffer.from(await response.arrayBuffer()));
    renameSync(`${path}.partial`, path);
  }
  return path;
}

export async function fetchMiniLm() {
  const models = ['onnx/model.onnx', 'onnx/model_quantized.onnx'];
  for (const file of [...models, 'config.json', 'tokenizer.json', 'tokenizer_config.json']) {
    await fromHub('Xenova/all-MiniLM-L6-v2', file);
  }
}

/** The first two mean much the same. */
export const SENTENCES = [
  'A small cat is sleeping on the sofa.',
  'The kitten takes a nap on the couch.',
  'Interest rates rose again in 2024.',
];
