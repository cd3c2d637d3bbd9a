/** The GPUs that one instance of the module uses: the other side of providers/gpu/wasm/hosted.h. */
import type { DeviceOptions, GpuData, Provider } from '../engine.js';
import type { Address } from './exports.js';
import type { Heap } from './heap.js';

/** How a device's tensors pass to and from the user without leaving it. */
export interface BufferExchange {
  /** Gives the user's buffer an address, until it is given back. */
  borrow(buffer: GPUBuffer): Address;
  giveBack(address: Address): void;
  /** Takes an output's buffer from the module. */
  handOver(address: Address, size: number): GpuData;
}

export interface Device {
  /** What the backend imports, less the device's number. One that throws fails the library's call. */
  readonly imports: Readonly<Record<string, (...args: number[]) => unknown>>;
  /** Once this is set, the device's sessions fail with it, and new ones open another. */
  readonly loss: Error | undefined;
  /**
   * Follows each call into the module at once, and covers what that call asked of the device.
   * Resolves when the work is done and its downloads lie in memory. Once it has rejected, it writes
   * nothing more there.
   */
  settle(): Promise<void>;
  /** Whether it may serve a session with these options. By default it serves all. */
  suits?(options: DeviceOptions): boolean;
  readonly buffers?: BufferExchange;
  /** Fields for the provider's part of `env`. */
  readonly published?: object;
}

/** Rejects with the reason why the provider is not available. */
export type OpenDevice = (heap: Heap, options: DeviceOptions) => Promise<Device>;

/** By the names of their providers. */
export type Drivers = Readonly<Partial<Record<string, OpenDevice>>>;

export interface OpenedDevice {
  readonly provider: string;
  readonly number: number;
  readonly device: Device;
}

export class Devices {
  readonly #opened: OpenedDevice[] = [];
  #opening: Promise<unknown> = Promise.resolve();
  #chosen: OpenedDevice | undefined;
  /** What imports have thrown during the current call. */
  readonly #failures: unknown[] = [];

  constructor(
    private readonly heap: Heap,
    private readonly drivers: Drivers = {},
  ) {}

  /** Undefined for a provider that has no driver. One opens at a time, so that sessions share. */
  async open({ name, options }: Provider): Promise<OpenedDevice | undefined> {
    const driver = this.drivers[name];
    if (!driver) return undefined;
    const serves = ({ provider, device }: OpenedDevice): boolean =>
      provider === name && !device.loss && (device.suits?.(options) ?? true);
    const opening = this.#opening.then(async () => {
      const known = this.#opened.find(serves);
      if (known) return known;
      const device = await driver(this.heap, options);
      const opened = { provider: name, number: this.#opened.length, device };
      this.#opened.push(opened);
      return opened;
    });
    this.#opening = opening.catch(() => undefined);
    return opening;
  }

  /** Makes a call into the module, and lets the device finish what that asks of it. */
  async use(opened: OpenedDevice, call: () => void): Promise<void> {
    if (opened.device.loss) throw opened.device.loss;
    this.#chosen = opened;
    this.#failures.length = 0;
    try {
      call();
    } catch (error) {
      this.#failures.push(error);
    }
    this.#chosen = undefined;
    const failures = this.#failures.splice(0);
    await opened.device.settle().catch((error: unknown) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }

  chosenNumber(provider: Address): number {
    return this.#chosen?.provider === this.heap.text(provider) ? this.#chosen.number : -1;
  }

  /** An exception must not pass through the module, whose state it would leave half changed. */
  imports(): WebAssembly.ModuleImports {
    const forward =
      (name: string) =>
      (number: number, ...args: number[]): unknown => {
        try {
          return this.#opened[number]?.device.imports[name]?.(...args);
        } catch (error) {
          this.#failures.push(error);
          return 0;
        }
      };
    return new Proxy({}, { get: (_, name: string) => forward(name) });
  }
}
