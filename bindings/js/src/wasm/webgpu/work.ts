/** What one call into the module asks of a GPUDevice: first recorded, and then done. */
import { WORD_BYTES } from '../heap.js';
import { type Block, empty, inWords, type Mailboxes, MAP_READ, roundUp } from './buffers.js';

/** FR_WGSL_UNIFORM_WORDS. Bindings overlap, since a shader reads only the words that it was given. */
const UNIFORM_BINDING_BYTES = 448 * WORD_BYTES;
const UNIFORM_ALIGNMENT = 256;

/** So that the GPU starts on a run's first dispatches while the rest are encoded. */
const DISPATCHES_PER_SUBMISSION = 32;

const ERROR_FILTERS = ['validation', 'internal', 'out-of-memory'] as const;

export interface Pipeline {
  readonly code: string;
  compiling?: Promise<void>;
  compiled?: { readonly pipeline: GPUComputePipeline; readonly layout: GPUBindGroupLayout };
}

export interface Dispatch {
  readonly pipeline: Pipeline;
  readonly groupCount: number;
  readonly bindings: readonly { readonly block: Block; readonly size: number }[];
  readonly uniforms: Uint8Array;
}

/** Holds an encoder, and a pass within it, for as long as it can. */
class Encoding {
  #encoder: GPUCommandEncoder | undefined;
  #pass: GPUComputePassEncoder | undefined;
  #dispatchCount = 0;

  constructor(private readonly device: GPUDevice) {}

  outsidePass(): GPUCommandEncoder {
    this.#pass?.end();
    this.#pass = undefined;
    return (this.#encoder ??= this.device.createCommandEncoder());
  }

  passForDispatch(): GPUComputePassEncoder {
    if (++this.#dispatchCount % DISPATCHES_PER_SUBMISSION === 0) this.submit();
    return (this.#pass ??= this.outsidePass().beginComputePass());
  }

  submit(): void {
    if (this.#encoder) this.device.queue.submit([this.outsidePass().finish()]);
    this.#encoder = undefined;
  }
}

export class Work {
  readonly #commands: ((encoding: Encoding) => void)[] = [];
  readonly #uncompiled = new Set<Pipeline>();

  readonly #letters: { readonly bytes: Uint8Array; readonly offset: number }[] = [];
  readonly #deliveries: { readonly target: Uint8Array; readonly offset: number }[] = [];
  #inboxBytes = 0;
  #outboxBytes = 0;
  #inbox!: GPUBuffer;
  #outbox!: GPUBuffer;

  /** The blocks that got their buffers here, which cannot be trusted if the work fails. */
  readonly #filled: Block[] = [];
  /** Each resolves to what went wrong, if anything did. */
  readonly #outcomes: Promise<unknown>[] = [];

  /** `finish` must follow in the same task, or the error scopes would catch the page's own errors. */
  constructor(
    private readonly device: GPUDevice,
    private readonly mailboxes: Mailboxes,
  ) {
    this.#watch();
  }

  /** `bytes` are whole words, and are read at once. */
  upload(target: Block, bytes: Uint8Array): void {
    if (this.#commands.length === 0) {
      this.#write(target, bytes);
      return;
    }
    const copy = bytes.slice();
    this.#commands.push((encoding) => {
      // A write would overtake what is not yet submitted.
      encoding.submit();
      this.#write(target, copy);
    });
  }

  copy(target: Block, source: Block, size: number): void {
    this.#commands.push((encoding) => {
      const [from, to] = [this.#bufferOf(source), this.#bufferOf(target)];
      encoding.outsidePass().copyBufferToBuffer(from, 0, to, 0, inWords(size));
    });
  }

  download(target: Uint8Array, source: Block): void {
    if (target.length === 0) return;
    const [offset, size] = [this.#outboxBytes, inWords(target.length)];
    this.#outboxBytes += size;
    this.#deliveries.push({ target, offset });
    this.#commands.push((encoding) => {
      encoding
        .outsidePass()
        .copyBufferToBuffer(this.#bufferOf(source), 0, this.#outbox, offset, size);
    });
  }

  /** The uniforms are read at once. */
  dispatch(dispatch: Dispatch): void {
    const offset = this.#inboxBytes;
    this.#inboxBytes += roundUp(dispatch.uniforms.length, UNIFORM_ALIGNMENT);
    this.#letters.push({ bytes: dispatch.uniforms.slice(), offset });
    if (!dispatch.pipeline.compiled) this.#uncompiled.add(dispatch.pipeline);
    this.#commands.push((encoding) => {
      this.#encodeDispatch(encoding.passForDispatch(), dispatch, offset);
    });
  }

  /** Resolves to all that went wrong: GPUErrors, and what was thrown. */
  async finish(): Promise<unknown[]> {
    const compiling = [...this.#uncompiled].map((pipeline) => this.#compile(pipeline));
    this.#stopWatching();
    const outbox = this.#outboxBytes ? this.mailboxes.takeOutbox(this.#outboxBytes) : undefined;
    const thrown: unknown[] = [];
    try {
      if (compiling.length > 0) await Promise.all(compiling);
      await this.#submit(outbox);
    } catch (error) {
      thrown.push(error);
    }
    const problems = [...(await Promise.all(this.#outcomes)).filter(Boolean), ...thrown];
    if (problems.length > 0) [...this.#filled, outbox].forEach(empty);
    else if (outbox) this.#deliver(outbox);
    return problems;
  }

  #watch(): void {
    for (const filter of ERROR_FILTERS) this.device.pushErrorScope(filter);
  }

  #stopWatching(): void {
    const pop = (): Promise<unknown> =>
      this.device.popErrorScope().catch((error: unknown) => error);
    this.#outcomes.push(...ERROR_FILTERS.map(pop));
  }

  /** The browser compiles a run's new shaders side by side. */
  #compile(shader: Pipeline): Promise<void> {
    const compile = async (): Promise<void> => {
      const compute = { module: this.device.createShaderModule(shader), entryPoint: 'run' };
      const pipeline = await this.device.createComputePipelineAsync({ layout: 'auto', compute });
      shader.compiled = { pipeline, layout: pipeline.getBindGroupLayout(0) };
    };
    return (shader.compiling ??= compile());
  }

  #bufferOf(block: Block): GPUBuffer {
    if (block.buffer) return block.buffer;
    this.#filled.push(block);
    return (block.buffer = this.device.createBuffer(block));
  }

  #write(target: Block, bytes: Uint8Array): void {
    this.device.queue.writeBuffer(this.#bufferOf(target), 0, bytes);
  }

  #postUniforms(): void {
    const all = new Uint8Array(this.#inboxBytes);
    for (const { bytes, offset } of this.#letters) all.set(bytes, offset);
    const inbox = this.mailboxes.inbox(all.length + UNIFORM_BINDING_BYTES);
    this.#write(inbox, all);
    this.#inbox = this.#bufferOf(inbox);
  }

  #encodeDispatch(pass: GPUComputePassEncoder, dispatch: Dispatch, offset: number): void {
    const { compiled } = dispatch.pipeline;
    if (!compiled) throw new Error('a shader is not compiled');
    const resources: GPUBufferBinding[] = [
      ...dispatch.bindings.map(({ block, size }) => ({
        buffer: this.#bufferOf(block),
        size: inWords(size),
      })),
      { buffer: this.#inbox, offset, size: UNIFORM_BINDING_BYTES },
    ];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    const rows = Math.ceil(
      dispatch.groupCount / this.device.limits.maxComputeWorkgroupsPerDimension,
    );
    pass.setPipeline(compiled.pipeline);
    pass.setBindGroup(0, this.device.createBindGroup({ layout: compiled.layout, entries }));
    pass.dispatchWorkgroups(Math.ceil(dispatch.groupCount / rows), rows);
  }

  /** Resolves when the device has done it all. */
  #submit(outbox: Block | undefined): Promise<void> {
    this.#watch();
    try {
      if (this.#inboxBytes) this.#postUniforms();
      if (outbox) this.#outbox = this.#bufferOf(outbox);
      const encoding = new Encoding(this.device);
      for (const encode of this.#commands) encode(encoding);
      encoding.submit();
      return outbox
        ? this.#outbox.mapAsync(MAP_READ, 0, this.#outboxBytes)
        : this.device.queue.onSubmittedWorkDone();
    } finally {
      this.#stopWatching();
    }
  }

  #deliver(outbox: Block): void {
    const bytes = new Uint8Array(this.#outbox.getMappedRange(0, this.#outboxBytes));
    for (const { target, offset } of this.#deliveries) {
      target.set(bytes.subarray(offset, offset + target.length));
    }
    this.#outbox.unmap();
    this.mailboxes.keepOutbox(outbox);
  }
}
