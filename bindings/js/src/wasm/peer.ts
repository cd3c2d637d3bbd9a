/** Calls between a thread and its worker, in both directions. */
import { messageOf } from '../text.js';

/** One end of the line to a worker. */
export interface Channel {
  post(message: unknown, transfer: ArrayBuffer[]): void;
  listen(onMessage: (message: unknown) => void, onFailure: (reason: string) => void): void;
  /** Whether the worker keeps a Node.js process from ending. */
  keepAlive?(keeps: boolean): void;
  close?(): void;
}

type Method = (...args: never[]) => unknown;
type Methods<Names> = Record<keyof Names, Method>;

type Message =
  | { id: number; method: string; args: never[] }
  | { id: number; result: unknown }
  | { id: number; failure: string };

interface Pending {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** The buffers of plain data, which are moved rather than copied. */
function buffersIn(data: unknown, found = new Set<ArrayBuffer>()): Set<ArrayBuffer> {
  const item = ArrayBuffer.isView(data) ? data.buffer : data;
  if (item instanceof ArrayBuffer) found.add(item);
  else if (typeof item === 'object' && item)
    for (const part of Object.values(item)) buffersIn(part, found);
  return found;
}

/** The buffers in arguments and results pass to the other side, so they must be the sender's own. */
export class Peer<Remote extends Methods<Remote>> {
  /** Set once the worker has gone. */
  fault: Error | undefined;

  readonly #channel: Channel;
  readonly #local: Partial<Record<string, Method>>;
  readonly #pending = new Map<number, Pending>();
  #callCount = 0;

  constructor(channel: Channel, local: object = {}) {
    this.#channel = channel;
    this.#local = local;
    channel.listen(
      (message) => void this.#receive(message as Message),
      (reason) => {
        this.close(reason);
      },
    );
  }

  call<Name extends keyof Remote>(
    method: Name,
    ...args: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.fault) throw this.fault;
      const id = this.#callCount++;
      this.#post({ id, method: String(method), args });
      this.#pending.set(id, { resolve, reject });
      this.#channel.keepAlive?.(true);
    });
  }

  close(reason: string): void {
    this.fault ??= new Error(`Ferrule's worker failed: ${reason}`);
    for (const pending of this.#pending.values()) pending.reject(this.fault);
    this.#pending.clear();
    this.#channel.close?.();
  }

  #post(message: Message): void {
    this.#channel.post(message, [...buffersIn(message)]);
  }

  async #receive(message: Message): Promise<void> {
    const { id } = message;
    if ('method' in message) {
      try {
        this.#post({ id, result: await this.#local[message.method]?.(...message.args) });
      } catch (error) {
        this.#post({ id, failure: messageOf(error) });
      }
      return;
    }
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    this.#channel.keepAlive?.(this.#pending.size > 0);
    if ('failure' in message) pending?.reject(new Error(message.failure));
    else pending?.resolve(message.result);
  }
}
