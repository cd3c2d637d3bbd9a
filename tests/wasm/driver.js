// Serves bridge.py from a WebAssembly module in this process, a line of JSON for each request.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

import { ownerOf } from '../../bindings/js/src/wasm/engine.js';
import { platform } from '../../bindings/js/src/wasm/node.js';
import { answerer } from './commands.js';

const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const answer = answerer({
  blueprint: { module, hasThreads: true, defaultThreadCount: 1 },
  services: platform,
  crew: ownerOf(platform),
  modelAt: (path) => path,
});

for await (const line of createInterface({ input: process.stdin })) console.log(await answer(line));
