/** The module's exports: ferrule.h, wasm/glue.c, src/session/run.h and src/base/wasm/pool.c. */

/** A returned address is signed, and needs `>>> 0` before JavaScript reads from it. */
export type Address = number;
export type Status = number;

export const OK = 0;
export const FAIL = 1;
export const INVALID_ARGUMENT = 2;
export const NO_SUCH_FILE = 3;
export const PROVIDER_FAIL = 11;

/** The arguments of the glue's report_step. */
export type StepWords = [
  index: number,
  name: Address,
  operator: Address,
  provider: Address,
  startNs: number,
  endNs: number,
  inputs: Address,
  inputCount: number,
  outputs: Address,
  outputCount: number,
];

export interface Exports {
  readonly __stack_pointer: WebAssembly.Global;
  _initialize(): void;

  allocate(size: number): Address;
  release(memory: Address): void;
  log_to_host(options: Address): void;
  poll_host(runOptions: Address): void;
  report_to_host(runOptions: Address): void;
  read_port(session: Address, role: number, index: number, words: Address): number;

  add_helper(): Address;
  serve(stackTop: Address): never;
  report_trap(stackTop: Address): void;

  fr_version(): Address;
  fr_dtype_size(dtype: number): number;
  fr_provider_check(name: Address, error: Address): Status;

  fr_tensor_wrap_on(
    device: Address,
    dtype: number,
    dims: Address,
    rank: number,
    data: Address,
    tensor: Address,
    error: Address,
  ): Status;
  fr_value_destroy(value: Address): void;
  fr_value_kind(value: Address): number;
  fr_value_dtype(value: Address): number;
  fr_value_rank(value: Address): number;
  fr_value_dims(value: Address): Address;
  fr_value_count(value: Address): number;
  fr_value_data(value: Address): Address;

  fr_options_create(options: Address, error: Address): Status;
  fr_options_destroy(options: Address): void;
  fr_options_set(options: Address, name: Address, value: Address, error: Address): Status;
  fr_options_add_external_file(
    options: Address,
    name: Address,
    bytes: Address,
    size: number,
    error: Address,
  ): Status;
  fr_run_options_create(options: Address, error: Address): Status;
  fr_run_options_destroy(options: Address): void;
  fr_run_options_set(options: Address, name: Address, value: Address, error: Address): Status;

  fr_session_create(path: Address, options: Address, session: Address, error: Address): Status;
  fr_session_create_from_bytes(
    bytes: Address,
    size: number,
    options: Address,
    session: Address,
    error: Address,
  ): Status;
  fr_session_destroy(session: Address): void;
  fr_session_end_profiling(session: Address, path: Address, error: Address): Status;

  fr_run_begin(
    session: Address,
    options: Address,
    feeds: Address,
    feedCount: number,
    outputNames: Address,
    outputDevices: Address,
    outputCount: number,
    outputs: Address,
    run: Address,
    error: Address,
  ): Status;
  fr_run_resume(run: Address, error: Address): Status;
  fr_run_abandon(run: Address): void;
}
