/** The engine of the Node-API addon, whose source is in ../addon. */
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers';

import type {
  Engine,
  EngineSession,
  Feed,
  LoadRequest,
  Output,
  Ports,
  Provider,
  RunRequest,
} from './engine.js';

/** Owns an fr_session, and destroys it when it is collected. */
type Handle = object;

interface Addon {
  limitThreads(count: number): void;
  checkProvider(provider: Provider): Promise<void>;
  load(request: LoadRequest): Promise<{ handle: Handle; ports: Ports }>;
  run(
    request: unknown[],
    assemble: typeof outputOf,
    ...spread: unknown[]
  ): Promise<(Output | null)[]>;
  wantsWatch(): boolean;
  watch(): void;
  cancel(session: Handle, id: number): void;
  endProfiling(session: Handle): void;
  release(session: Handle): Promise<void>;
}

/** Even on few cores, some long runs must not hold up all the others. */
const LEAST_THREAD_LIMIT = 4;

/** A call cannot take any number of arguments. */
const MOST_SPREAD = 1000;

/** As ../addon/run.c reads it. Each list follows its length. */
function flatten(handle: Handle, { id, settings, feeds, fetches }: RunRequest): unknown[] {
  const items: unknown[] = [handle, id, settings.length];
  for (let i = 0; i < settings.length; i++) items.push(settings[i]);
  items.push(feeds.length);
  for (let i = 0; i < feeds.length; i++) {
    const { name, dtype, data, dims } = feeds[i] as Feed;
    items.push(name, dtype, data, dims.length);
    for (let axis = 0; axis < dims.length; axis++) items.push(dims[axis]);
  }
  items.push(fetches.length);
  for (let i = 0; i < fetches.length; i++) items.push(fetches[i]);
  return items;
}

function outputOf(dtype: number, data: Output['data'], ...dims: number[]): Output {
  return { dtype, dims, data };
}

let isWatchDue = false;

/** Keeps the event loop turning while a quick run is about to end, since waking it takes long. */
function watch(addon: Addon): void {
  if (isWatchDue || !addon.wantsWatch()) return;
  isWatchDue = true;
  setImmediate(() => {
    isWatchDue = false;
    addon.watch();
    watch(addon);
  });
}

function sessionOf(addon: Addon, handle: Handle, ports: Ports): EngineSession {
  return {
    ports,
    run: (request) => {
      const items = flatten(handle, request);
      const outputs = addon.run(items, outputOf, ...(items.length > MOST_SPREAD ? [] : items));
      watch(addon);
      return outputs;
    },
    cancel: (id) => {
      addon.cancel(handle, id);
    },
    endProfiling: () => {
      addon.endProfiling(handle);
      return undefined;
    },
    release: () => addon.release(handle),
  };
}

/** Throws if the addon was not built for this machine. */
export function startNativeEngine(): Engine {
  const file = `./ferrule-${process.platform}-${process.arch}.node`;
  const addon = createRequire(import.meta.url)(file) as Addon;
  addon.limitThreads(Math.max(availableParallelism(), LEAST_THREAD_LIMIT));
  return {
    kind: 'native',
    readsFiles: true,
    checkProvider: (provider) => addon.checkProvider(provider),
    load: async (request) => {
      const { handle, ports } = await addon.load(request);
      return sessionOf(addon, handle, ports);
    },
  };
}
