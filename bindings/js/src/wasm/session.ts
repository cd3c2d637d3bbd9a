/** An fr_session in the module's memory. Every method works to its end on the calling thread. */
import type { LoadRequest, Output, Port, Ports, RunRequest, Setting } from '../engine.js';
import type { Core, Scope } from './core.js';
import type { Address } from './exports.js';
import { WORD_BYTES } from './heap.js';
import { destroyWith, readTensor, writeTensor } from './values.js';

/** What the glue's read_port writes. */
enum PortWord {
  Name,
  Type,
  IsTensor,
  Dtype,
  Rank,
  Dims,
  DimNames,
  Count,
}

function makeOptions(
  scope: Scope,
  kind: 'options' | 'run_options',
  settings: readonly Setting[],
): Address {
  const { core } = scope;
  const options = core.create((result, error) => core.api[`fr_${kind}_create`](result, error));
  scope.defer(() => {
    core.api[`fr_${kind}_destroy`](options);
  });
  for (const setting of settings) {
    const [name, value] = [scope.text(setting[0]), scope.text(setting[1])];
    core.check((error) => core.api[`fr_${kind}_set`](options, name, value, error));
  }
  return options;
}

function load(scope: Scope, { model, settings, externalFiles }: LoadRequest): Address {
  const { core } = scope;
  const options = makeOptions(scope, 'options', settings);
  core.api.log_to_host(options);
  // One file may go by several names.
  const copies = new Map<Uint8Array, Address>();
  for (const { name, bytes } of externalFiles) {
    const [key, copy] = [scope.text(name), copies.get(bytes) ?? scope.bytes(bytes)];
    copies.set(bytes, copy);
    core.check((error) =>
      core.api.fr_options_add_external_file(options, key, copy, bytes.length, error),
    );
  }
  const source = typeof model === 'string' ? scope.text(model) : scope.bytes(model);
  return core.create((result, error) =>
    typeof model === 'string'
      ? core.api.fr_session_create(source, options, result, error)
      : core.api.fr_session_create_from_bytes(source, model.length, options, result, error),
  );
}

export class Session {
  readonly ports: Ports;
  readonly core: Core;
  readonly #handle: Address;
  /** The session's own copies of its ports' names, which spare each run from making them. */
  readonly #names = new Map<string, Address>();

  constructor(core: Core, request: LoadRequest) {
    this.core = core;
    [this.#handle, this.ports] = core.scoped((scope) => {
      const words = scope.allocate(PortWord.Count * WORD_BYTES);
      const handle = load(scope, request);
      const read = (role: number): Port[] => {
        const ports: Port[] = [];
        while (core.api.read_port(handle, role, ports.length, words)) ports.push(this.#port(words));
        return ports;
      };
      return [handle, { inputs: read(0), outputs: read(1), overridable: read(2) }];
    });
  }

  run({ feeds, fetches, settings }: RunRequest, stopFlag?: Int32Array): (Output | null)[] {
    const { core } = this;
    return core.scoped((scope) => {
      const options = stopFlag || settings.length ? makeOptions(scope, 'run_options', settings) : 0;
      if (stopFlag) core.api.poll_host(options);
      core.stopFlag = stopFlag;
      const values = feeds.map((feed) => [feed.name, writeTensor(scope, feed)] as const);
      return this.runValues(scope, values, fetches, options).map((it) => readTensor(core, it));
    });
  }

  /** From fr_values to fr_values, which live as long as the scope. */
  runValues(
    scope: Scope,
    feeds: readonly (readonly [name: string, value: Address])[],
    fetches: readonly string[],
    options: Address = 0,
  ): Address[] {
    const { api, heap } = this.core;
    const nameOf = (name: string): Address => this.#names.get(name) ?? scope.text(name);
    const words = fetches.map(nameOf);
    for (const [name, value] of feeds) words.push(nameOf(name), value);
    const names = scope.words(words);
    const given = names + fetches.length * WORD_BYTES;
    const outputs = scope.allocate(fetches.length * WORD_BYTES);
    this.core.check((error) =>
      api.fr_session_run_with(
        this.#handle,
        options,
        given,
        feeds.length,
        names,
        fetches.length,
        outputs,
        error,
      ),
    );
    return fetches.map((_, index) => destroyWith(scope, heap.word(outputs, index)));
  }

  endProfiling(): void {
    const { core } = this;
    core.scoped(() =>
      core.create((path, error) => core.api.fr_session_end_profiling(this.#handle, path, error)),
    );
  }

  release(): void {
    if (!this.core.fault) this.core.api.fr_session_destroy(this.#handle);
  }

  #port(words: Address): Port {
    const { heap } = this.core;
    const field = (word: PortWord): number => heap.word(words, word);
    const name = heap.text(field(PortWord.Name));
    this.#names.set(name, field(PortWord.Name));
    const shape = heap.dims(field(PortWord.Dims), field(PortWord.Rank)).map((size, axis) => {
      if (size >= 0) return size;
      const symbol = heap.word(field(PortWord.DimNames), axis);
      return symbol ? heap.text(symbol) : '';
    });
    const [type, dtype] = [heap.text(field(PortWord.Type)), field(PortWord.Dtype)];
    return { name, type, isTensor: field(PortWord.IsTensor) !== 0, dtype, shape };
  }
}
