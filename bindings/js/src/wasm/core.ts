/** The library as the calling thread sees it: checked calls, and memory for their arguments. */
import { messageOf } from '../text.js';
import { Devices } from './devices.js';
import { type Address, type Exports, OK, type Status, type StepWords } from './exports.js';
import { createMemory, encoder, Heap, WORD_BYTES } from './heap.js';
import { instantiate } from './imports.js';
import type { Services } from './platform.js';

/** The build takes it from package.json. */
declare const FERRULE_VERSION: string;

/** An fr_error is a status and then its message. */
const ERROR_BYTES = 1024;
const LARGEST_BLOCK_BYTES = 2 ** 31 - 1;

export class Core {
  /** A flag that ends the current run once another thread raises it. */
  stopFlag: Int32Array | undefined;
  /** For the current run, if it reports its steps. */
  onStep: ((...words: StepWords) => void) | undefined;
  /** Set once the module has trapped, after which its memory cannot be trusted. */
  fault: Error | undefined;

  readonly #error: Address;
  readonly #result: Address;

  private constructor(
    readonly api: Exports,
    readonly heap: Heap,
    readonly devices: Devices,
  ) {
    api._initialize();
    this.#error = this.allocate(ERROR_BYTES);
    this.#result = this.allocate(WORD_BYTES);
  }

  static async start(
    module: WebAssembly.Module,
    services: Services,
    defaultCount: number,
  ): Promise<Core> {
    const heap = new Heap(createMemory());
    const shouldStop = (): boolean => !!core.stopFlag && Atomics.load(core.stopFlag, 0) !== 0;
    const devices = new Devices(heap, services.drivers);
    const onStep = (...words: StepWords): void => core.onStep?.(...words);
    const thread = { index: 0, defaultCount, shouldStop, onStep };
    const api = await instantiate(module, heap, services, thread, devices);
    const version = heap.text(api.fr_version());
    if (version !== FERRULE_VERSION) {
      throw new Error(`the .wasm file is of Ferrule ${version}, not ${FERRULE_VERSION}`);
    }
    const core: Core = new Core(api, heap, devices);
    return core;
  }

  /** Makes a call that takes an fr_error, and throws what it reports. */
  check(call: (error: Address) => Status): void {
    if (this.fault) throw this.fault;
    let status: Status;
    try {
      status = call(this.#error);
    } catch (cause) {
      const message = `the WebAssembly module stopped (${messageOf(cause)}); create its sessions again`;
      throw (this.fault = new Error(message, { cause }));
    }
    if (status === OK) return;
    const message = this.heap.text(this.#error + WORD_BYTES);
    const limit = /out of memory|the size of shape .* overflows/.test(message) ? this.#limit() : '';
    throw new Error(message + limit, { cause: { status } });
  }

  /** The same, for a call that hands back a pointer. */
  create(call: (result: Address, error: Address) => Status): Address {
    this.check((error) => call(this.#result, error));
    return this.heap.word(this.#result);
  }

  allocate(size: number): Address {
    const address = size > LARGEST_BLOCK_BYTES ? 0 : this.api.allocate(size) >>> 0;
    if (!address) throw new Error(`out of memory for ${size} bytes${this.#limit()}`);
    return address;
  }

  /** Runs `work`, and then undoes what it asked of its scope. */
  scoped<Result>(work: (scope: Scope) => Result): Result {
    if (this.fault) throw this.fault;
    const scope = new Scope(this);
    try {
      return work(scope);
    } finally {
      scope.close();
    }
  }

  /** The same, for work that waits for a device. */
  async scopedAsync<Result>(work: (scope: Scope) => Promise<Result>): Promise<Result> {
    if (this.fault) throw this.fault;
    const scope = new Scope(this);
    try {
      return await work(scope);
    } finally {
      scope.close();
    }
  }

  #limit(): string {
    return ` (WebAssembly has ${this.heap.megabytes} MB now; it allows 4096 MB, and 2048 MB for one tensor or file)`;
  }
}

export class Scope {
  readonly #cleanups: (() => void)[] = [];

  constructor(readonly core: Core) {}

  defer(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  close(): void {
    while (!this.core.fault && this.#cleanups.length > 0) this.#cleanups.pop()?.();
  }

  allocate(size: number): Address {
    const address = this.core.allocate(size);
    this.defer(() => {
      this.core.api.release(address);
    });
    return address;
  }

  bytes(bytes: Uint8Array): Address {
    const address = this.allocate(bytes.length);
    this.core.heap.bytes(address, bytes.length).set(bytes);
    return address;
  }

  words(words: readonly number[]): Address {
    const address = this.allocate(words.length * WORD_BYTES);
    for (const [index, word] of words.entries()) this.core.heap.setWord(address, index, word);
    return address;
  }

  /** As a C string. */
  text(text: string): Address {
    return this.bytes(encoder.encode(`${text}\0`));
  }
}
