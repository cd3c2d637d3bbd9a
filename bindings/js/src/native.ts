/** The engine of the Node-API addon, whose source is in ../addon. */
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers';

import type {
  Engine,
  EngineSession,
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
  run(session: Handle, request: RunRequest, assemble: typeof outputOf): Promise<(Output | null)[]>;
  wantsWatch(): boolean;
  watch(): void;
  cancel(session: Handle, id: number): void;
  endProfiling(session: Handle): void;
  release(session: Handle): Promise<void>;
}

/** Even on few cores, some long runs must not hold up all the others. */
const LEAST_THREAD_LIMIT = 4;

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
      const outputs = addon.run(handle, request, outputOf);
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
