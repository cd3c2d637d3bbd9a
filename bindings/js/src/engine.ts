/**
 * What the Node-API addon and the WebAssembly module each offer: ferrule.h, in JavaScript's terms.
 *
 * Requests and results are plain data, GPU objects aside, so they can be posted to a worker. All that ONNX Runtime's
 * interface adds (option names, env, provider choice, Tensor, checks, release) lies above this.
 * A failure is an Error whose message is the library's.
 */

/** A name and a value for fr_options_set or fr_run_options_set. They are applied in order. */
export type Setting = readonly [name: string, value: string];

export interface ExternalFile {
  /** What the model calls it. */
  readonly name: string;
  readonly bytes: Uint8Array;
}

/** The provider's part of `env`, under its entry in `executionProviders`. */
export type DeviceOptions = Readonly<Record<string, unknown>>;

export interface Provider {
  /** The library's. */
  readonly name: string;
  /** For an engine that opens devices itself. A worker gets only those that are no objects. */
  readonly options: DeviceOptions;
}

/** The buffers are the user's: an engine neither writes to them nor transfers them. */
export interface LoadRequest {
  /** A path only if the engine `readsFiles`. */
  readonly model: Uint8Array | string;
  /** The first of those that the settings list. */
  readonly provider: Provider;
  readonly settings: readonly Setting[];
  readonly externalFiles: readonly ExternalFile[];
}

/** An fr_port. */
export interface Port {
  readonly name: string;
  /** As ONNX spells it, such as "seq(tensor(float))". */
  readonly type: string;
  readonly isTensor: boolean;
  /** An fr_dtype. */
  readonly dtype: number;
  /** A free dimension is its name, or "" if it has none. Empty if the rank is unknown. */
  readonly shape: readonly (number | string)[];
}

export interface Ports {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** Inputs that have a default value. */
  readonly overridable: readonly Port[];
}

/** Elements lie as ferrule.h says, so one that is narrower than a byte takes a byte. */
export interface Feed {
  readonly name: string;
  /** An fr_dtype. */
  readonly dtype: number;
  readonly dims: readonly number[];
  /** The user's, and known to be of the size that `dtype` and `dims` call for. */
  readonly data: ArrayBufferView | readonly string[] | Pick<GpuData, 'buffer'>;
}

/** Elements at the start of a buffer, for a session that `sharesGpuBuffers`. */
export interface GpuData {
  readonly buffer: GPUBuffer;
  download(): Promise<ArrayBuffer>;
  copyTo(target: GPUBuffer): Promise<void>;
}

export interface Output {
  /** An fr_dtype. */
  readonly dtype: number;
  readonly dims: number[];
  /** Exactly the elements, and the caller's to keep. */
  readonly data: ArrayBuffer | string[] | GpuData;
}

/** An fr_step_event. */
export interface Step {
  readonly index: number;
  readonly name: string;
  readonly operator: string;
  readonly provider: string;
  readonly startNs: number;
  readonly endNs: number;
  readonly inputs: readonly Omit<Output, 'data'>[];
  readonly outputs: readonly Omit<Output, 'data'>[];
}

export interface RunRequest {
  /** Tells a session's runs apart, for `cancel`. */
  readonly id: number;
  readonly feeds: readonly Feed[];
  /** Names of outputs that are tensors; never empty. */
  readonly fetches: readonly string[];
  /** Those of them that are to stay on the GPU. */
  readonly gpuFetches?: ReadonlySet<string>;
  /** For a session that `sharesGpuBuffers` to fill. */
  readonly steps?: Step[];
  readonly settings: readonly Setting[];
}

export interface EngineSession {
  readonly ports: Ports;
  /** Whether its feeds and outputs may be GpuData. */
  readonly sharesGpuBuffers?: boolean;
  /** One output for each fetch; null for an empty optional. Runs may overlap. */
  run(request: RunRequest): Promise<(Output | null)[]>;
  /** Makes the run fail soon, if it has not ended. */
  cancel(id: number): void;
  /** Writes the profile, if one is being taken; where it can, before it returns. */
  endProfiling(): Promise<void> | undefined;
  /** Called once, when no run is in flight, and nothing is called after it. */
  release(): Promise<void>;
}

/** An engine prints the library's log itself; the settings say from which severity. */
export interface Engine {
  readonly kind: 'native' | 'wasm';
  readonly readsFiles: boolean;
  /** fr_provider_check: rejects with the reason why the provider cannot start. */
  checkProvider(provider: Provider): Promise<void>;
  load(request: LoadRequest): Promise<EngineSession>;
}
