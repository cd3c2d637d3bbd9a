/** One thread's instance of the module, with what src/base/wasm/host.h and the glue import. */
import { messageOf, printable } from '../text.js';
import { Devices } from './devices.js';
import {
  type Address,
  type Exports,
  FAIL,
  INVALID_ARGUMENT,
  NO_SUCH_FILE,
  OK,
  type Status,
  type StepWords,
} from './exports.js';
import type { Heap } from './heap.js';
import type { Files, Services } from './platform.js';

/** The size of an fr_host_reason. */
const REASON_BYTES = 200;
const WASI_REALTIME_CLOCK = 0;
const WASI_NOT_SUPPORTED = 52;

export interface Thread {
  /** 0 for the one that calls the library. */
  readonly index: number;
  /** For sessions that name no number of threads. */
  readonly defaultCount: number;
  shouldStop(): boolean;
  /** Gets the arguments of the glue's report_step. */
  onStep?(...words: StepWords): void;
}

function mayBlock(heap: Heap): boolean {
  try {
    Atomics.wait(new Int32Array(heap.memory.buffer), 0, -1, 0);
    return true;
  } catch {
    return false;
  }
}

function fileImports(heap: Heap, files: Files): WebAssembly.ModuleImports {
  function attempt(reason: Address, action: () => void): Status {
    try {
      action();
      return OK;
    } catch (error) {
      // Node.js wraps the reason in a code and the path, which the library names itself.
      heap.setText(reason, REASON_BYTES, messageOf(error).replace(/^E[A-Z]+: (.*?), .*/s, '$1'));
      const { code } = error as { code?: unknown };
      if (code === 'ENOENT' || code === 'ENOTDIR') return NO_SUCH_FILE;
      return code === 'EISDIR' ? INVALID_ARGUMENT : FAIL;
    }
  }
  return {
    file_size: (path: Address, size: Address, reason: Address) =>
      attempt(reason, () => {
        heap.setWord(size, 0, Math.min(files.size(heap.text(path)), 2 ** 32 - 1));
      }),
    read_file: (path: Address, bytes: Address, size: number, reason: Address) =>
      attempt(reason, () => {
        files.read(heap.text(path), heap.bytes(bytes, size));
      }),
    resolve_path: (path: Address, resolved: Address, room: number, reason: Address) =>
      attempt(reason, () => {
        heap.setText(resolved, room, files.resolve(heap.text(path)));
      }),
    is_plain_file: (path: Address) => files.isPlain(heap.text(path)),
    draft_file: (path: Address, parts: Address, length: number, reason: Address) =>
      attempt(reason, () => {
        const part = (_: unknown, i: number): Uint8Array =>
          heap.bytes(heap.word(parts, 2 * i), heap.word(parts, 2 * i + 1));
        files.draft(heap.text(path), Array.from({ length }, part));
      }),
    settle_file: (path: Address, keeps: number, reason: Address) =>
      attempt(reason, () => {
        files.settle(heap.text(path), keeps !== 0);
      }),
  };
}

/** The C library's clock is real. Its streams are linked in, but nothing writes to them. */
function wasiImports(heap: Heap): WebAssembly.ModuleImports {
  // Threads have origins of their own. Whole seconds are kept apart, or precision would be lost.
  const originSeconds = Math.floor(performance.timeOrigin / 1000);
  const originNs = BigInt(originSeconds) * 1_000_000_000n;
  const originMs = performance.timeOrigin - originSeconds * 1000;
  const refuse = (): number => WASI_NOT_SUPPORTED;
  return {
    clock_time_get(clock: number, _precision: bigint, time: Address): number {
      const ns =
        clock === WASI_REALTIME_CLOCK
          ? BigInt(Date.now()) * 1_000_000n
          : originNs + BigInt(Math.round((originMs + performance.now()) * 1e6));
      heap.setWord(time, 0, Number(BigInt.asUintN(32, ns)));
      heap.setWord(time, 1, Number(ns >> 32n));
      return 0;
    },
    fd_close: refuse,
    fd_seek: refuse,
    fd_write: refuse,
  };
}

export async function instantiate(
  module: WebAssembly.Module,
  heap: Heap,
  services: Services,
  thread: Thread,
  devices = new Devices(heap),
): Promise<Exports> {
  const blocks = mayBlock(heap);
  const { exports } = await WebAssembly.instantiate(module, {
    env: { memory: heap.memory },
    wasi_snapshot_preview1: wasiImports(heap),
    device: devices.imports(),
    ferrule: {
      ...fileImports(heap, services.files),
      thread_index: () => thread.index,
      thread_count: () => thread.defaultCount,
      may_block: () => blocks,
      should_stop: () => thread.shouldStop(),
      report_step: (...words: StepWords) => thread.onStep?.(...words),
      chosen_device: (provider: Address) => devices.chosenNumber(provider),
      log(severity: number, logid: Address, message: Address): void {
        const label = `${'VIWEF'.charAt(severity)} ferrule ${heap.text(logid)}`.trimEnd();
        services.print(severity, printable(`[${label}] ${heap.text(message)}`));
      },
    },
  });
  return exports as unknown as Exports;
}
