/** A browser's WebGPU device: the other side of src/providers/webgpu/wasm/device.c. */
import type { DeviceOptions, GpuData } from '../../engine.js';
import { messageOf } from '../../text.js';
import type { BufferExchange, Device, OpenDevice } from '../devices.js';
import { type Address, FAIL, PROVIDER_FAIL } from '../exports.js';
import { type Heap, WORD_BYTES } from '../heap.js';
import { connect, type Connection, givenDevice } from './adapter.js';
import { type Block, empty, FOR_TENSORS, inWords, Mailboxes } from './buffers.js';
import { type Pipeline, Work } from './work.js';

/** FR_DEVICE_ALIGNMENT: an address is this many times a buffer's number. */
const ADDRESS_STEP = 256;

/** The module's sizes have 32 bits. */
const MOST_BYTES = 2 ** 31;

/** Work may fail a moment before the device says that it is lost. */
const LOSS_NOTICE_MS = 100;

/** Things by numbers from 1, which are used again. */
class Numbered<Item> {
  readonly #items: (Item | undefined)[] = [undefined];
  readonly #vacant: number[] = [];

  add(item: Item): number {
    const number = this.#vacant.pop() ?? this.#items.length;
    this.#items[number] = item;
    return number;
  }

  get(number: number): Item {
    const item = this.#items[number];
    if (!item) throw new Error(`the WebGPU device has nothing numbered ${number}`);
    return item;
  }

  remove(number: number): Item {
    const item = this.get(number);
    this.#items[number] = undefined;
    this.#vacant.push(number);
    return item;
  }
}

function errorOf(problems: unknown[]): Error {
  // A buffer for which there was no memory makes all that uses it invalid.
  if (problems.some((problem) => problem instanceof GPUOutOfMemoryError)) {
    return new Error(
      'the GPU is out of memory: use smaller inputs, release other sessions, or close other pages',
      { cause: { status: FAIL } },
    );
  }
  const [first] = problems;
  const detail = first instanceof GPUError ? first.message : messageOf(first);
  return new Error(`WebGPU refused the work: ${detail}`, { cause: { status: PROVIDER_FAIL } });
}

const blockOf = (buffer: GPUBuffer): Block => ({ size: buffer.size, usage: buffer.usage, buffer });

class WebGpuDevice implements Device, BufferExchange {
  loss: Error | undefined;
  readonly buffers: BufferExchange = this;
  readonly published: object;

  readonly #device: GPUDevice;
  readonly #isOwn: boolean;
  readonly #blocks = new Numbered<Block>();
  readonly #pipelines = new Numbered<Pipeline>();
  readonly #mailboxes = new Mailboxes();
  #work: Work | undefined;

  constructor(
    private readonly heap: Heap,
    connection: Connection,
  ) {
    this.#device = connection.device;
    this.#isOwn = connection.adapter !== undefined;
    this.published = this.#isOwn ? connection : {};
    void this.#device.lost.then(({ message }) => {
      const remedy = 'create its sessions again';
      this.loss = new Error(`the WebGPU device is lost (${message.trim()}); ${remedy}`, {
        cause: { status: PROVIDER_FAIL },
      });
    });
  }

  readonly imports = {
    webgpu_read_limits: (words: Address): void => {
      const { limits, features } = this.#device;
      [
        Math.min(limits.maxBufferSize, MOST_BYTES),
        Math.min(limits.maxStorageBufferBindingSize, MOST_BYTES),
        limits.maxStorageBuffersPerShaderStage,
        Number(features.has('shader-f16')),
      ].forEach((word, index) => {
        this.heap.setWord(words, index, word);
      });
    },
    webgpu_allocate: (size: number) => this.#blocks.add({ size: size >>> 0, usage: FOR_TENSORS }),
    webgpu_release: (buffer: number): void => {
      empty(this.#blocks.remove(buffer));
    },
    webgpu_compile: (text: Address, size: number) =>
      this.#pipelines.add({ code: this.heap.text(text, size) }),
    webgpu_upload: (buffer: number, source: Address, size: number): void => {
      this.#currentWork().upload(this.#blocks.get(buffer), this.heap.bytes(source, inWords(size)));
    },
    webgpu_download: (target: Address, buffer: number, size: number): void => {
      this.#currentWork().download(this.heap.bytes(target, size), this.#blocks.get(buffer));
    },
    webgpu_dispatch: (
      pipeline: number,
      groupCount: number,
      bindings: Address,
      length: number,
      uniforms: Address,
      uniformCount: number,
    ): void => {
      this.#currentWork().dispatch({
        pipeline: this.#pipelines.get(pipeline),
        groupCount,
        bindings: Array.from({ length }, (_, index) => ({
          block: this.#blocks.get(this.heap.word(bindings, 2 * index)),
          size: this.heap.word(bindings, 2 * index + 1),
        })),
        uniforms: this.heap.bytes(uniforms, uniformCount * WORD_BYTES),
      });
    },
  };

  suits(options: DeviceOptions): boolean {
    const given = givenDevice(options);
    return given ? given === this.#device : this.#isOwn;
  }

  async settle(): Promise<void> {
    const work = this.#work;
    this.#work = undefined;
    const problems = (await work?.finish()) ?? [];
    if (problems.length > 0) {
      const notice = new Promise((resolve) => setTimeout(resolve, LOSS_NOTICE_MS));
      await Promise.race([this.#device.lost, notice]);
    }
    if (this.loss) throw this.loss;
    if (problems.length > 0) throw errorOf(problems);
  }

  borrow(buffer: GPUBuffer): Address {
    return this.#blocks.add(blockOf(buffer)) * ADDRESS_STEP;
  }

  giveBack(address: Address): void {
    this.#blocks.remove(address / ADDRESS_STEP);
  }

  handOver(address: Address, size: number): GpuData {
    const block = this.#blocks.get(address / ADDRESS_STEP);
    // An empty tensor's buffer has never been used.
    const buffer = block.buffer ?? this.#device.createBuffer(block);
    delete block.buffer;
    return {
      buffer,
      download: async () => {
        const bytes = new Uint8Array(size);
        this.#currentWork().download(bytes, blockOf(buffer));
        await this.settle();
        return bytes.buffer;
      },
      copyTo: (target) => {
        this.#currentWork().copy(blockOf(target), blockOf(buffer), size);
        return this.settle();
      },
    };
  }

  #currentWork(): Work {
    return (this.#work ??= new Work(this.#device, this.#mailboxes));
  }
}

export const openWebGpu: OpenDevice = async (heap, options) =>
  new WebGpuDevice(heap, await connect(options));
