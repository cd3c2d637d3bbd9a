/** Programs from the text that src/providers/webgl/glsl.h describes. */

export const MOST_BUFFERS = 16;

const PREAMBLE = '#version 300 es\nprecision highp float;\nprecision highp int;\n';

type Uniforms = Record<'words' | 'shifts' | 'target', WebGLUniformLocation | null>;

export class Program {
  readonly #handle: WebGLProgram;
  readonly #shaders: WebGLShader[] = [];
  #uniforms: Uniforms | undefined;

  constructor(
    private readonly gl: WebGL2RenderingContext,
    text: string,
  ) {
    this.#handle = gl.createProgram();
    for (const stage of ['VERTEX', 'FRAGMENT'] as const) {
      const shader = gl.createShader(gl[`${stage}_SHADER`]);
      if (!shader) continue;
      gl.shaderSource(shader, `${PREAMBLE}#define ${stage}\n${text}`);
      gl.compileShader(shader);
      gl.attachShader(this.#handle, shader);
      this.#shaders.push(shader);
    }
    gl.linkProgram(this.#handle);
  }

  /** Why it cannot be used, if that is so. Waits for the compiler. */
  get objection(): string | undefined {
    const { gl } = this;
    if (this.#uniforms || gl.getProgramParameter(this.#handle, gl.LINK_STATUS)) return undefined;
    const logs = this.#shaders.map((shader) => gl.getShaderInfoLog(shader));
    return [...logs, gl.getProgramInfoLog(this.#handle)].join(' ').trim().slice(0, 800);
  }

  use(): Uniforms {
    const { gl } = this;
    gl.useProgram(this.#handle);
    if (this.#uniforms) return this.#uniforms;
    const at = (name: string): WebGLUniformLocation | null =>
      gl.getUniformLocation(this.#handle, name);
    for (let unit = 0; unit < MOST_BUFFERS; unit++) gl.uniform1i(at(`b${unit}`), unit);
    for (const shader of this.#shaders.splice(0)) gl.deleteShader(shader);
    return (this.#uniforms = { words: at('words'), shifts: at('shifts'), target: at('target') });
  }
}
