/** Keeps the module's instance and its helper threads, on whichever thread calls the library. */
import type { LoadRequest, Provider, Setting } from '../engine.js';
import { messageOf, printable } from '../text.js';
import { Core } from './core.js';
import type { Address } from './exports.js';
import type { Services } from './platform.js';
import { Session } from './session.js';

const WARNING = 2;
const MOST_THREADS = 64;

export interface Blueprint {
  readonly module: WebAssembly.Module;
  readonly hasThreads: boolean;
  readonly defaultThreadCount: number;
}

/** All that a worker needs to become a helper. */
export interface Assignment {
  readonly module: WebAssembly.Module;
  readonly memory: WebAssembly.Memory;
  readonly stackTop: Address;
  readonly index: number;
}

export interface Crew {
  /** Resolves when the helper is about to serve. */
  startHelper(assignment: Assignment): Promise<void>;
  dismissHelpers(): void;
}

interface Instance {
  readonly core: Core;
  readonly arrivals: Promise<void>[];
}

function lastOf(settings: readonly Setting[], wanted: string): string | undefined {
  return settings.findLast(([name]) => name === wanted)?.[1];
}

export class Runner {
  #instance: Promise<Instance> | undefined;

  constructor(
    private readonly blueprint: Blueprint,
    private readonly services: Services,
    private readonly crew: Crew,
  ) {}

  async checkProvider(provider: Provider): Promise<void> {
    const { core } = await this.#soundInstance();
    const opened = await core.devices.open(provider).catch((cause: unknown) => {
      const message = `the ${provider.name} provider is not available: ${messageOf(cause)}`;
      throw new Error(message, { cause });
    });
    if (opened) return;
    core.scoped((scope) => {
      const name = scope.text(provider.name);
      core.check((error) => core.api.fr_provider_check(name, error));
    });
  }

  async load(request: LoadRequest): Promise<Session> {
    const instance = await this.#soundInstance();
    const isParallel = lastOf(request.settings, 'execution_mode') === 'parallel';
    const intra = this.#threadCount(request.settings, 'intra_op_num_threads');
    const inter = isParallel ? this.#threadCount(request.settings, 'inter_op_num_threads') : 1;
    // A page's worker starts only while the page is idle, which a loop of runs never lets it be.
    await this.#growCrew(instance, intra + inter - 2, request.settings);
    // The user's values come first, so that the library still checks them.
    const settings: Setting[] = [
      ...request.settings,
      ['intra_op_num_threads', String(intra)],
      ['inter_op_num_threads', String(inter)],
    ];
    return Session.load(instance.core, { ...request, settings });
  }

  /** After a trap or a failed start, new sessions get a new instance. */
  async #soundInstance(): Promise<Instance> {
    const { module, defaultThreadCount } = this.blueprint;
    const starting = (this.#instance ??= Core.start(module, this.services, defaultThreadCount).then(
      (core) => ({ core, arrivals: [] }),
      (error: unknown) => {
        this.#instance = undefined;
        throw error;
      },
    ));
    const instance = await starting;
    if (!instance.core.fault) return instance;
    if (this.#instance === starting) {
      this.#instance = undefined;
      this.crew.dismissHelpers();
    }
    return this.#soundInstance();
  }

  #threadCount(settings: readonly Setting[], name: string): number {
    const { hasThreads, defaultThreadCount } = this.blueprint;
    const asked = Number(lastOf(settings, name));
    if (!hasThreads) return 1;
    return Number.isInteger(asked) && asked > 0
      ? Math.min(asked, MOST_THREADS)
      : defaultThreadCount;
  }

  /** A helper that cannot start costs speed only. */
  async #growCrew(
    { core, arrivals }: Instance,
    size: number,
    settings: readonly Setting[],
  ): Promise<void> {
    const warn = (error: unknown): void => {
      if (Number(lastOf(settings, 'log_severity_level')) > WARNING) return;
      const line = `[W ferrule] a thread did not start: ${messageOf(error)}`;
      this.services.print(WARNING, printable(line));
    };
    while (arrivals.length < size) {
      const stackTop = core.api.add_helper();
      if (!stackTop) break;
      const { module } = this.blueprint;
      const assignment = { module, memory: core.heap.memory, stackTop, index: arrivals.length + 1 };
      arrivals.push(this.crew.startHelper(assignment).catch(warn));
    }
    await Promise.all(arrivals.slice(0, size));
  }
}
