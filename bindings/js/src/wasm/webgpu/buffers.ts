/** The buffers that a device's works share. */
import { WORD_BYTES } from '../heap.js';

/** GPUBufferUsage, which only a host with WebGPU has. The first is also GPUMapMode.READ. */
export const [MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE] = [0x01, 0x04, 0x08, 0x40, 0x80];

export const FOR_TENSORS = STORAGE | COPY_SRC | COPY_DST;

/** Its buffer is made when it is first used, and again after that one has failed or gone. */
export interface Block {
  readonly size: number;
  readonly usage: number;
  buffer?: GPUBuffer;
}

export function empty(block: Block | undefined): void {
  block?.buffer?.destroy();
  delete block?.buffer;
}

export const roundUp = (size: number, step: number): number => Math.ceil(size / step) * step;

/** Copies and bindings cover whole words. */
export const inWords = (size: number): number => roundUp(size, WORD_BYTES);

/** The blocks that carry uniforms in and results out, kept from one work to the next. */
export class Mailboxes {
  #inbox: Block | undefined;
  #outbox: Block | undefined;

  /** One serves all, since a work writes it and submits its readers in one go. */
  inbox(size: number): Block {
    if (this.#inbox && this.#inbox.size >= size) return this.#inbox;
    empty(this.#inbox);
    return (this.#inbox = { size: 2 * size, usage: UNIFORM | COPY_DST });
  }

  takeOutbox(size: number): Block {
    const kept = this.#outbox;
    if (!kept || kept.size < size) return { size, usage: MAP_READ | COPY_DST };
    this.#outbox = undefined;
    return kept;
  }

  keepOutbox(block: Block): void {
    empty(this.#outbox);
    this.#outbox = block;
  }
}
