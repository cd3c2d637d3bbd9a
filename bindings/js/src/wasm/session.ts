/** An fr_session in the module's memory. It works on the calling thread, and waits only for a GPU. */
import type { LoadRequest, Output, Port, Ports, RunRequest, Setting, Step } from '../engine.js';
import type { Core, Scope } from './core.js';
import type { OpenedDevice } from './devices.js';
import type { Address } from './exports.js';
import { WORD_BYTES } from './heap.js';
import { deviceName, readStep, readTensor, writeTensor } from './values.js';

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

interface RunControl {
  /** An fr_run_options. */
  readonly options?: Address;
  /** A list with the name of each output's device. */
  readonly devices?: Address;
  readonly stopFlag?: Int32Array;
  readonly steps?: Step[];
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

function create(scope: Scope, { model, settings, externalFiles }: LoadRequest): Address {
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
  readonly #handle: Address;
  /** The session's own copies of its ports' names, which spare each run from making them. */
  readonly #names = new Map<string, Address>();

  private constructor(
    readonly core: Core,
    readonly gpu: OpenedDevice | undefined,
    request: LoadRequest,
  ) {
    [this.#handle, this.ports] = core.scoped((scope) => {
      const words = scope.allocate(PortWord.Count * WORD_BYTES);
      const handle = create(scope, request);
      const read = (role: number): Port[] => {
        const ports: Port[] = [];
        while (core.api.read_port(handle, role, ports.length, words)) ports.push(this.#port(words));
        return ports;
      };
      return [handle, { inputs: read(0), outputs: read(1), overridable: read(2) }];
    });
  }

  static async load(core: Core, request: LoadRequest): Promise<Session> {
    const gpu = await core.devices.open(request.provider);
    if (!gpu) return new Session(core, gpu, request);
    let session!: Session;
    try {
      await core.devices.use(gpu, () => (session = new Session(core, gpu, request)));
    } catch (error) {
      (session as Session | undefined)?.release();
      throw error;
    }
    return session;
  }

  run(request: RunRequest, stopFlag?: Int32Array): Promise<(Output | null)[]> {
    const { feeds, fetches, gpuFetches, settings, steps } = request;
    const { core, gpu } = this;
    return core.scopedAsync(async (scope) => {
      const needsOptions = stopFlag ?? steps ?? settings.length;
      const options = needsOptions ? makeOptions(scope, 'run_options', settings) : 0;
      if (stopFlag) core.api.poll_host(options);
      if (steps) core.api.report_to_host(options);
      const values = feeds.map((feed) => [feed.name, writeTensor(scope, feed, gpu)] as const);
      const stays = fetches.map((name) => gpuFetches?.has(name));
      const device = gpu && gpuFetches?.size ? deviceName(scope, gpu) : 0;
      const devices = device && scope.words(stays.map((does) => (does ? device : 0)));
      const control = { options, devices, stopFlag, steps };
      const outputs = await this.runValues(scope, values, fetches, control);
      return outputs.map((output, index) =>
        readTensor(core, output, stays[index] ? gpu?.device.buffers : undefined),
      );
    });
  }

  /** From fr_values to fr_values, which live as long as the scope. */
  async runValues(
    scope: Scope,
    feeds: readonly (readonly [name: string, value: Address])[],
    fetches: readonly string[],
    { options = 0, devices = 0, stopFlag, steps }: RunControl = {},
  ): Promise<Address[]> {
    const { core, gpu } = this;
    const { api, heap } = core;
    const nameOf = (name: string): Address => this.#names.get(name) ?? scope.text(name);
    const names = scope.words(fetches.map(nameOf));
    const given = scope.words(feeds.flatMap(([name, value]) => [nameOf(name), value]));
    const outputs = scope.words(fetches.map(() => 0));
    const run = scope.words([0]);
    scope.defer(() => {
      api.fr_run_abandon(run);
      for (const index of fetches.keys()) api.fr_value_destroy(heap.word(outputs, index));
    });

    const advance = (): void => {
      core.stopFlag = stopFlag;
      core.onStep = steps && ((...words) => steps.push(readStep(core, words)));
      core.check((error) =>
        heap.word(run)
          ? api.fr_run_resume(run, error)
          : api.fr_run_begin(
              this.#handle,
              options,
              given,
              feeds.length,
              names,
              devices,
              fetches.length,
              outputs,
              run,
              error,
            ),
      );
    };
    if (!gpu) advance();
    else
      do await core.devices.use(gpu, advance);
      while (heap.word(run));
    return fetches.map((_, index) => heap.word(outputs, index));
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
