/** For each run in flight, a flag that the library polls, and that ends the run once it is raised. */
export class StopFlags {
  readonly #flags = new Map<number, Int32Array>();

  /** Without a kind of memory for them, runs get no flags. */
  constructor(private readonly memory: (new (size: number) => ArrayBufferLike) | undefined) {}

  async during<Result>(id: number, run: (flag?: Int32Array) => Promise<Result>): Promise<Result> {
    if (!this.memory) return run();
    const flag = new Int32Array(new this.memory(Int32Array.BYTES_PER_ELEMENT));
    this.#flags.set(id, flag);
    try {
      return await run(flag);
    } finally {
      this.#flags.delete(id);
    }
  }

  readonly raise = (id: number): void => {
    const flag = this.#flags.get(id);
    if (flag) Atomics.store(flag, 0, 1);
  };
}
