/** A WebGL 2 context as a device: the other side of src/providers/webgl/host.h. */
import type { Device } from './devices.js';
import { type Address, FAIL, PROVIDER_FAIL } from './exports.js';
import { type Heap, WORD_BYTES } from './heap.js';
import { MOST_BUFFERS, Program } from './webgl-programs.js';
import { Texture, type TextureKind } from './webgl-textures.js';

/** The words of an fr_webgl_draw. */
enum DrawWord {
  Program,
  Target,
  TexelCount,
  PointCount,
  ItemCount,
  WordCount,
  Textures,
}
const UNIFORMS_OFFSET_BYTES = (DrawWord.Textures + MOST_BUFFERS) * WORD_BYTES;

const ATTRIBUTES: WebGLContextAttributes = {
  antialias: false,
  depth: false,
  powerPreference: 'high-performance',
};

function failure(message: string, status = PROVIDER_FAIL): Error {
  return new Error(message, { cause: { status } });
}

class WebGlDevice implements Device {
  /** By their numbers, which start at 1. */
  readonly #textures = new Map<number, Texture>();
  readonly #freeNumbers: number[] = [];
  readonly #programs: Program[] = [];
  readonly #programNumbers = new Map<string, number>();
  /** The target of the last draw, until something has waited for that. */
  #unfinished: Texture | undefined;

  readonly imports = {
    webgl_longest_side: () => {
      const { gl } = this;
      const viewport = gl.getParameter(gl.MAX_VIEWPORT_DIMS) as Int32Array;
      const side = Math.min(gl.getParameter(gl.MAX_TEXTURE_SIZE) as number, ...viewport);
      return 2 ** Math.floor(Math.log2(side));
    },
    webgl_create_texture: this.#createTexture.bind(this),
    webgl_delete_texture: this.#deleteTexture.bind(this),
    webgl_upload: (texture: number, source: Address, size: number) => {
      this.#texture(texture).write(this.heap.bytes(source, size));
    },
    webgl_download: (target: Address, texture: number, size: number) => {
      this.heap.bytes(target, size).set(this.#texture(texture).read(size));
      this.#unfinished = undefined;
    },
    webgl_copy: (target: number, source: number, size: number) => {
      this.#texture(target).write(this.#texture(source).read(size));
    },
    webgl_link: this.#link.bind(this),
    webgl_draw: this.#draw.bind(this),
  };

  constructor(
    private readonly gl: WebGL2RenderingContext,
    private readonly heap: Heap,
  ) {}

  /** Nothing asks for the context to be restored, so a loss is for good. */
  get loss(): Error | undefined {
    if (!this.gl.isContextLost()) return undefined;
    return failure(
      'the WebGL context is lost, as when the GPU is reset or short of memory; create the session again',
    );
  }

  /** Reading a texel is the one way to wait that does not depend on the page's timers. */
  settle(): Promise<void> {
    this.#unfinished?.read(1);
    this.#unfinished = undefined;
    const error = this.#takeError();
    return error ? Promise.reject(error) : Promise.resolve();
  }

  #takeError(): Error | undefined {
    const { gl } = this;
    const codes = new Set<GLenum>();
    for (let code; (code = gl.getError()) && !codes.has(code);) codes.add(code);
    if (codes.size === 0 || this.loss) return this.loss;
    if (codes.has(gl.OUT_OF_MEMORY)) {
      const remedy = 'use smaller inputs, release other sessions, or use the wasm provider';
      return failure(`WebGL is out of memory: ${remedy}`, FAIL);
    }
    const named = [...codes].map((code) => `0x${code.toString(16)}`).join(', ');
    return failure(`WebGL refused the work (${named}); use the wasm provider, and report this`);
  }

  #texture(number: number): Texture {
    const texture = this.#textures.get(number);
    if (!texture) throw failure(`WebGL has no texture ${number}`);
    return texture;
  }

  #createTexture(kind: TextureKind, texelCount: number): number {
    const texture = new Texture(this.gl, kind, texelCount);
    const error = this.#takeError();
    if (error) {
      texture.delete();
      throw error;
    }
    const number = this.#freeNumbers.pop() ?? this.#textures.size + 1;
    this.#textures.set(number, texture);
    return number;
  }

  #deleteTexture(number: number): void {
    const texture = this.#texture(number);
    if (texture === this.#unfinished) this.#unfinished = undefined;
    texture.delete();
    this.#textures.delete(number);
    this.#freeNumbers.push(number);
  }

  #link(address: Address, size: number): number {
    const text = this.heap.text(address, size);
    const number =
      this.#programNumbers.get(text) ?? this.#programs.push(new Program(this.gl, text));
    this.#programNumbers.set(text, number);
    return number;
  }

  #draw(draw: Address): boolean {
    const { gl, heap } = this;
    const word = (index: number): number => heap.word(draw, index);
    const program = this.#programs[word(DrawWord.Program) - 1];
    const objection = program?.objection;
    if (!program || objection !== undefined) {
      const remedy = 'use the wasm provider, and report this';
      throw this.#takeError() ?? failure(`WebGL cannot compile a kernel; ${remedy}: ${objection}`);
    }
    const uniforms = program.use();
    const shifts = Int32Array.from({ length: MOST_BUFFERS }, (_, unit) => {
      const texture = this.#textures.get(word(DrawWord.Textures + unit));
      texture?.bind(unit);
      return texture?.shift ?? 0;
    });
    gl.uniform1iv(uniforms.shifts, shifts);
    const vectorBytes = 4 * WORD_BYTES * Math.ceil(word(DrawWord.WordCount) / 4);
    const words = heap.bytes(draw + UNIFORMS_OFFSET_BYTES, vectorBytes).slice();
    if (vectorBytes) gl.uniform4uiv(uniforms.words, new Uint32Array(words.buffer));

    const target = (this.#unfinished = this.#texture(word(DrawWord.Target)));
    gl.uniform2i(uniforms.target, word(DrawWord.ItemCount), target.shift);
    target.aimAt(word(DrawWord.TexelCount) || 1);
    if (word(DrawWord.PointCount)) gl.drawArrays(gl.POINTS, 0, word(DrawWord.PointCount));
    else gl.drawArrays(gl.TRIANGLES, 0, 3);
    return true;
  }
}

/** Some browsers have an OffscreenCanvas without WebGL. */
function createContext(): WebGL2RenderingContext | null {
  if (typeof document !== 'undefined') {
    const canvas = Object.assign(document.createElement('canvas'), { width: 1, height: 1 });
    return canvas.getContext('webgl2', ATTRIBUTES);
  }
  if (typeof OffscreenCanvas === 'undefined') return null;
  return new OffscreenCanvas(1, 1).getContext('webgl2', ATTRIBUTES);
}

export function openWebGl(heap: Heap): Promise<Device> {
  const refuse = (reason: string): Promise<never> =>
    Promise.reject(new Error(`${reason}, or use the wasm provider`));
  const gl = createContext();
  if (!gl) return refuse('the browser gives no WebGL 2 context; turn on its graphics acceleration');
  if (!gl.getExtension('EXT_color_buffer_float')) {
    gl.getExtension('WEBGL_lose_context')?.loseContext();
    return refuse(
      "WebGL cannot render to float textures here (EXT_color_buffer_float); update the GPU's driver",
    );
  }
  gl.disable(gl.DITHER);
  return Promise.resolve(new WebGlDevice(gl, heap));
}
