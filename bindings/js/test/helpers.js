import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

import { InferenceSession, Tensor } from 'ferrule';

export const root = fileURLToPath(new URL('../../..', import.meta.url));

/** Why the tests that need WebAssembly are skipped, or false. */
export const withoutWasm =
  !readdirSync(join(root, 'dist')).some((file) => file.endsWith('.wasm')) &&
  'the WebAssembly module was not built';

/** Declares tests for both engines. `open(t, model, options)` gives a session until `t` ends. */
export function describeEngines(title, declare) {
  for (const provider of ['cpu', 'wasm']) {
    async function open(t, model, options) {
      const providers = { executionProviders: [provider] };
      const session = await InferenceSession.create(model, { ...providers, ...options });
      t.after(() => session.release());
      return session;
    }
    const skip = provider === 'wasm' && withoutWasm;
    const test = (name, body) => it(name, { skip }, body);
    describe(`${title}, on ${provider}`, () => declare({ it: test, open, provider }));
  }
}

export function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), 'ferrule-test-'));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const floats = (values, dims) => new Tensor('float32', values, dims);

/** Feeds of the model `arithmetic`. */
export const operands = () => ({ a: floats([1, 2], [1, 2]), b: floats([3, 4], [1, 2]) });

/** Feeds of the model `counter`; by default, for a run that does not end. */
export const countTo = (count = 2n ** 62n) => ({ count: new Tensor('int64', [count], []) });

/** Resolves to {stdout, stderr}; rejects unless the program ends well. */
export const execute = (program, words, options) =>
  promisify(execFile)(program, words, { timeout: 120_000, maxBuffer: 2 ** 26, ...options });

/** Runs a module in a new process, where `ort`, `models`, `operands` and `countTo` are defined. */
export function inNewProcess(source, flags = [], options = {}) {
  const prelude = `
    import * as ort from 'ferrule';
    import * as models from './bindings/js/test/models.js';
    const operands = () => ({ a: new ort.Tensor('float32', [1, 2], [1, 2]), b: new ort.Tensor('float32', [3, 4], [1, 2]) });
    const countTo = (count = 2n ** 62n) => ({ count: new ort.Tensor('int64', [count], []) });`;
  const words = [...flags, '--input-type=module', '--eval', prelude + source];
  return execute(process.execPath, words, { cwd: root, ...options });
}
