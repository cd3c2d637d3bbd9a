/** Reads and writes the module's memory. */
import type { Address } from './exports.js';

const PAGE_BYTES = 2 ** 16;
/** As bindings/js/wasm/CMakeLists.txt links the module. */
const INITIAL_PAGES = 48;
const MOST_PAGES = 2 ** 16;
const LEAST_MOST_PAGES = 2 ** 11;

export const WORD_BYTES = 4;

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
export const encoder = new TextEncoder();

/**
 * Every host lets a page make a shared memory; isolation only decides whether workers may get it.
 * Its greatest size is reserved at once, which a phone may refuse.
 */
export function createMemory(maximum = MOST_PAGES): WebAssembly.Memory {
  try {
    return new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum, shared: true });
  } catch (error) {
    if (maximum > LEAST_MOST_PAGES) return createMemory(maximum / 2);
    throw error;
  }
}

export class Heap {
  readonly memory: WebAssembly.Memory;
  #view: DataView;

  constructor(memory: WebAssembly.Memory) {
    this.memory = memory;
    this.#view = new DataView(memory.buffer);
  }

  get megabytes(): number {
    return Math.round((this.memory.grow(0) * PAGE_BYTES) / 2 ** 20);
  }

  /** A view of a shared memory outlives its growth, but does not grow with it. */
  #reaching(end: number): DataView {
    if (end > this.#view.byteLength) {
      // Growing by nothing makes this thread notice what another has added.
      if (end > this.memory.buffer.byteLength) this.memory.grow(0);
      this.#view = new DataView(this.memory.buffer);
    }
    return this.#view;
  }

  bytes(address: Address, size: number): Uint8Array {
    const start = address >>> 0;
    return new Uint8Array(this.#reaching(start + size).buffer, start, size);
  }

  word(address: Address, index = 0): number {
    const start = (address >>> 0) + index * WORD_BYTES;
    return this.#reaching(start + WORD_BYTES).getUint32(start, true);
  }

  setWord(address: Address, index: number, value: number): void {
    const start = (address >>> 0) + index * WORD_BYTES;
    this.#reaching(start + WORD_BYTES).setUint32(start, value, true);
  }

  /** Of an array of int64_t. */
  dims(address: Address, rank: number): number[] {
    const dims: number[] = [];
    for (let axis = 0; axis < rank; axis++) {
      dims.push(this.word(address, 2 * axis) + (this.word(address, 2 * axis + 1) | 0) * 2 ** 32);
    }
    return dims;
  }

  /** Without a size, up to the terminator. */
  text(address: Address, size?: number): string {
    const start = address >>> 0;
    let end = start + (size ?? 0);
    while (size === undefined && this.#reaching(end + 1).getUint8(end)) end++;
    // A decoder takes no shared memory.
    return decoder.decode(this.bytes(start, end - start).slice());
  }

  /** Cuts the text to fit, with its terminator. */
  setText(address: Address, room: number, text: string): void {
    const bytes = new Uint8Array(room);
    encoder.encodeInto(text, bytes.subarray(0, room - 1));
    this.bytes(address, room).set(bytes);
  }
}
