/** A worker's side: it becomes either a helper thread or the proxy that calls the library. */
import type { LoadRequest, Output, Ports, Provider, RunRequest } from '../engine.js';
import { Heap } from './heap.js';
import { instantiate } from './imports.js';
import { type Channel, Peer } from './peer.js';
import type { Services } from './platform.js';
import { type Assignment, type Blueprint, type Crew, Runner } from './runner.js';
import type { Session } from './session.js';

/** What a worker may ask of the thread that started it. */
export interface OwnerMethods extends Crew {
  writeFile(path: string, parts: Uint8Array[]): void;
}

export type Owner = Peer<OwnerMethods>;

export class WorkerMethods {
  readonly #owner: Owner;
  readonly #services: Services;
  readonly #sessions = new Map<number, Session>();
  #runner: Runner | undefined;

  constructor(channel: Channel, servicesFor: (owner: Owner) => Services) {
    this.#owner = new Peer(channel, this);
    this.#services = servicesFor(this.#owner);
  }

  async becomeHelper({ module, memory, stackTop, index }: Assignment): Promise<void> {
    const thread = { index, defaultCount: 1, shouldStop: () => false };
    const api = await instantiate(module, new Heap(memory), this.#services, thread);
    api.__stack_pointer.value = stackTop;
    // Serving never ends, so it waits until the answer to this call has gone.
    setTimeout(() => {
      try {
        api.serve(stackTop);
      } finally {
        api.report_trap(stackTop);
      }
    });
  }

  becomeProxy(blueprint: Blueprint): void {
    this.#runner = new Runner(blueprint, this.#services, {
      startHelper: (assignment) => this.#owner.call('startHelper', assignment),
      dismissHelpers: () => void this.#owner.call('dismissHelpers'),
    });
  }

  async checkProvider(provider: Provider): Promise<void> {
    await this.#startedRunner().checkProvider(provider);
  }

  async load(id: number, request: LoadRequest): Promise<Ports> {
    const session = await this.#startedRunner().load(request);
    this.#sessions.set(id, session);
    return session.ports;
  }

  run(
    id: number,
    request: RunRequest,
    stopFlag: Int32Array | undefined,
  ): Promise<(Output | null)[]> {
    return this.#session(id).run(request, stopFlag);
  }

  endProfiling(id: number): void {
    this.#session(id).endProfiling();
  }

  release(id: number): void {
    this.#session(id).release();
    this.#sessions.delete(id);
  }

  #startedRunner(): Runner {
    if (!this.#runner) throw new Error('the worker is not a proxy');
    return this.#runner;
  }

  #session(id: number): Session {
    const session = this.#sessions.get(id);
    if (!session) throw new Error('the session has been released');
    return session;
  }
}
