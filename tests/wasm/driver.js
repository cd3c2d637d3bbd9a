// Serves bridge.py: runs models on one WebAssembly module, a line of JSON for each request. It sits
// below the package's interface, which has no sequences, maps or 8-bit floats.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

import { ownerOf } from '../../bindings/js/src/wasm/engine.js';
import { platform } from '../../bindings/js/src/wasm/node.js';
import { Runner } from '../../bindings/js/src/wasm/runner.js';
import { destroyWith, readTensor, writeTensor } from '../../bindings/js/src/wasm/values.js';

const [SEQUENCE, MAP] = [2, 3];
const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const blueprint = { module, hasThreads: true, defaultThreadCount: 1 };
const log = [];
const services = { ...platform, print: (_, line) => log.push(`${line}\n`) };
const runner = new Runner(blueprint, services, ownerOf(platform));
const sessions = new Map();

function write(scope, value) {
  if (value === null) return 0;
  const { kind, dtype, dims, data, items } = value;
  if (!items) {
    const elements = Array.isArray(data) ? data : Buffer.from(data, 'base64');
    return writeTensor(scope, { dtype, dims, data: elements });
  }
  const { api } = scope.core;
  const parts = items.map((item) => write(scope, item));
  const list = scope.words(parts);
  const container = scope.core.create((...results) =>
    kind === MAP
      ? api.fr_map_create(...parts, ...results)
      : api.fr_sequence_create(dtype, list, parts.length, ...results),
  );
  return destroyWith(scope, container);
}

function read(core, value) {
  const kind = core.api.fr_value_kind(value);
  if (kind === SEQUENCE || kind === MAP) {
    const items = [];
    for (let item; (item = core.api.fr_value_item(value, items.length));) {
      items.push(read(core, item));
    }
    return { kind, items };
  }
  const tensor = readTensor(core, value);
  if (!tensor || Array.isArray(tensor.data)) return tensor;
  return { ...tensor, data: Buffer.from(tensor.data).toString('base64') };
}

const commands = {
  async load({ id, path, model, settings }) {
    const source = path ?? Buffer.from(model, 'base64');
    sessions.set(
      id,
      await runner.load({ model: source, provider: { name: 'cpu' }, settings, externalFiles: [] }),
    );
    return sessions.get(id).ports;
  },
  run({ id, feeds, fetches }) {
    const session = sessions.get(id);
    return session.core.scopedAsync(async (scope) => {
      const values = feeds.map(([name, value]) => [name, write(scope, value)]);
      const outputs = await session.runValues(scope, values, fetches);
      return outputs.map((value) => read(session.core, value));
    });
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  for (const id of request.released) {
    sessions.get(id).release();
    sessions.delete(id);
  }
  const reply = (answer) => console.log(JSON.stringify({ ...answer, log: log.splice(0) }));
  try {
    reply({ result: await commands[request.command](request) });
  } catch (error) {
    reply({ failure: error.message, status: error.cause?.status });
  }
}
