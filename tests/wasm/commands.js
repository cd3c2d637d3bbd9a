// What bridge.py may ask of a WebAssembly module, in Node.js or in a page. It sits below the
// package's interface, which has no sequences, maps or 8-bit floats.
import { Runner } from '../../bindings/js/src/wasm/runner.js';
import { destroyWith, readTensor, writeTensor } from '../../bindings/js/src/wasm/values.js';

const [SEQUENCE, MAP] = [2, 3];

const base64 = globalThis.Buffer
  ? {
      encode: (bytes) => Buffer.from(bytes).toString('base64'),
      decode: (text) => Buffer.from(text, 'base64'),
    }
  : { encode: (bytes) => bytes.toBase64(), decode: (text) => Uint8Array.fromBase64(text) };

function write(scope, value) {
  if (value === null) return 0;
  const { kind, dtype, dims, data, items } = value;
  if (!items) {
    const elements = Array.isArray(data) ? data : base64.decode(data);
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
  return { ...tensor, data: base64.encode(new Uint8Array(tensor.data)) };
}

/** Gives a function from a request to its reply. `modelAt` turns a path into what a runner loads. */
export function answerer({ blueprint, services, crew, modelAt }) {
  const log = [];
  const print = (_, line) => log.push(`${line}\n`);
  const runner = new Runner(blueprint, { ...services, print }, crew);
  const sessions = new Map();

  const commands = {
    async load({ id, path, model, provider, settings }) {
      const source = path ? await modelAt(path) : base64.decode(model);
      await runner.checkProvider(provider);
      sessions.set(id, await runner.load({ model: source, provider, settings, externalFiles: [] }));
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
    end_profiling({ id }) {
      sessions.get(id).endProfiling();
      return services.lastFile();
    },
  };

  return async (line) => {
    const request = JSON.parse(line);
    for (const id of request.released) {
      sessions.get(id).release();
      sessions.delete(id);
    }
    const reply = (answer) => JSON.stringify({ ...answer, log: log.splice(0) });
    try {
      return reply({ result: await commands[request.command](request) });
    } catch (error) {
      return reply({ failure: error.message, status: error.cause?.status });
    }
  };
}
