/** Textures whose texels hold a tensor's bytes, as src/providers/webgl/glsl.h lays them out. */

const TEXEL_BYTES = 16;
const LAYER_COUNT = 4;

/** An fr_texture_kind. */
export enum TextureKind {
  Bits,
  Floats,
  Layers,
}

type Size = [width: number, height: number];

/** Whole rows of texels on the host, with the arguments that move them. */
interface Transfer {
  readonly size: Size;
  readonly format: GLenum;
  readonly type: GLenum;
  readonly words: Float32Array | Uint32Array;
}

export class Texture {
  /** The width is 2 to this power. A square suits a GPU's caches, and reaches its limit last. */
  readonly shift: number;
  readonly #handle: WebGLTexture;
  readonly #target: GLenum;
  #framebuffer: WebGLFramebuffer | undefined;

  constructor(
    private readonly gl: WebGL2RenderingContext,
    private readonly kind: TextureKind,
    texelCount: number,
  ) {
    this.shift = Math.ceil((32 - Math.clz32(texelCount - 1)) / 2);
    this.#handle = gl.createTexture();
    this.#target = kind === TextureKind.Layers ? gl.TEXTURE_2D_ARRAY : gl.TEXTURE_2D;
    this.bind(0);
    const format = kind === TextureKind.Bits ? gl.RGBA32UI : gl.RGBA32F;
    const size = this.#rectangle(texelCount);
    if (kind === TextureKind.Layers) gl.texStorage3D(this.#target, 1, format, ...size, LAYER_COUNT);
    else gl.texStorage2D(this.#target, 1, format, ...size);
    // With any other filter, a texture of these formats reads as zeros.
    gl.texParameteri(this.#target, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(this.#target, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  }

  bind(unit: number): void {
    this.gl.activeTexture(this.gl.TEXTURE0 + unit);
    this.gl.bindTexture(this.#target, this.#handle);
  }

  /** Makes its first texels what the next draw covers. */
  aimAt(texelCount: number): void {
    const { gl } = this;
    const isNew = !this.#framebuffer;
    gl.bindFramebuffer(gl.FRAMEBUFFER, (this.#framebuffer ??= gl.createFramebuffer()));
    if (isNew) this.#attach();
    gl.viewport(0, 0, ...this.#rectangle(texelCount));
  }

  write(bytes: Uint8Array): void {
    const { size, format, type, words } = this.#transfer(bytes.length);
    new Uint8Array(words.buffer).set(bytes);
    this.bind(0);
    this.gl.texSubImage2D(this.#target, 0, 0, 0, ...size, format, type, words);
  }

  /** Waits for the draws before it. */
  read(byteCount: number): Uint8Array {
    const { size, format, type, words } = this.#transfer(byteCount);
    this.aimAt(1);
    this.gl.readPixels(0, 0, ...size, format, type, words);
    return new Uint8Array(words.buffer, 0, byteCount);
  }

  delete(): void {
    if (this.#framebuffer) this.gl.deleteFramebuffer(this.#framebuffer);
    this.gl.deleteTexture(this.#handle);
  }

  #rectangle(texelCount: number): Size {
    const width = 1 << this.shift;
    return [Math.min(width, texelCount), Math.ceil(texelCount / width)];
  }

  #transfer(byteCount: number): Transfer {
    const { gl } = this;
    const size = this.#rectangle(Math.ceil(byteCount / TEXEL_BYTES));
    const buffer = new ArrayBuffer(size[0] * size[1] * TEXEL_BYTES);
    return this.kind === TextureKind.Bits
      ? { size, format: gl.RGBA_INTEGER, type: gl.UNSIGNED_INT, words: new Uint32Array(buffer) }
      : { size, format: gl.RGBA, type: gl.FLOAT, words: new Float32Array(buffer) };
  }

  #attach(): void {
    const { gl } = this;
    if (this.kind !== TextureKind.Layers) {
      gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, this.#target, this.#handle, 0);
      return;
    }
    const slots = Array.from({ length: LAYER_COUNT }, (_, layer) => gl.COLOR_ATTACHMENT0 + layer);
    for (const [layer, slot] of slots.entries()) {
      gl.framebufferTextureLayer(gl.FRAMEBUFFER, slot, this.#handle, 0, layer);
    }
    gl.drawBuffers(slots);
  }
}
