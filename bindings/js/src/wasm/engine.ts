/** Starts the WebAssembly engine that `env.wasm` asks for, once for each kind. */
import type { Env } from 'onnxruntime-common';

import type { Engine } from '../engine.js';
import { flagsOf } from '../providers.js';
import { loadBinary } from './binary.js';
import { Peer } from './peer.js';
import type { Platform } from './platform.js';
import { proxyEngine } from './proxy.js';
import { Runner } from './runner.js';
import { StopFlags } from './stop-flags.js';
import { chooseVariant, type Variant } from './variants.js';
import type { OwnerMethods, WorkerMethods } from './worker.js';

interface Started {
  readonly engine: Engine;
  readonly proxy?: Peer<WorkerMethods>;
}

const started = new Map<string, Promise<Started>>();

/** Hosts count hardware threads; beyond four, half are taken for second threads of one core. */
function defaultThreadCount({ hasThreads, coreCount }: Platform): number {
  if (!hasThreads) return 1;
  return coreCount <= 4 ? coreCount : Math.min(Math.max(Math.floor(coreCount / 2), 4), 8);
}

/** This thread starts every worker, so that a worker's script needs no other file. */
export function ownerOf(platform: Platform, folder?: URL): OwnerMethods {
  const helpers: Peer<WorkerMethods>[] = [];
  return {
    async startHelper(assignment) {
      const helper = new Peer<WorkerMethods>(platform.startWorker(folder));
      helpers.push(helper);
      await helper.call('becomeHelper', assignment);
    },
    dismissHelpers() {
      for (const helper of helpers.splice(0)) helper.close('it was dismissed');
    },
    writeFile(path, parts) {
      platform.files.draft(path, parts);
      platform.files.settle(path, true);
    },
  };
}

/** Does the work at once, and reports as if it had taken a while. */
function promised<Result>(work: () => Result): Promise<Result> {
  return new Promise((resolve) => {
    resolve(work());
  });
}

function localEngine(runner: Runner, readsFiles: boolean): Engine {
  return {
    kind: 'wasm',
    readsFiles,
    checkProvider: (provider) => runner.checkProvider(provider),
    async load(request) {
      const session = await runner.load(request);
      const { device } = session.gpu ?? {};
      Object.assign(flagsOf(request.provider.name), device?.published);
      // Unless it waits for a GPU, a run has ended before anything could stop it.
      const stopFlags = new StopFlags(device && ArrayBuffer);
      return {
        ports: session.ports,
        sharesGpuBuffers: device?.buffers !== undefined,
        run: (run) => stopFlags.during(run.id, (flag) => session.run(run, flag)),
        cancel: stopFlags.raise,
        endProfiling: () => promised(session.endProfiling.bind(session)),
        release: () => promised(session.release.bind(session)),
      };
    },
  };
}

async function start(
  platform: Platform,
  variant: Variant,
  flags: Env.WebAssemblyFlags,
  signal: AbortSignal,
): Promise<Started> {
  const { module, folder } = await loadBinary(platform, variant, flags, signal);
  const { hasThreads, readsFiles } = platform;
  const blueprint = { module, hasThreads, defaultThreadCount: defaultThreadCount(platform) };
  const owner = ownerOf(platform, folder);
  if (!flags.proxy)
    return { engine: localEngine(new Runner(blueprint, platform, owner), readsFiles) };
  const proxy = new Peer<WorkerMethods>(platform.startWorker(folder), owner);
  await proxy.call('becomeProxy', blueprint);
  return { engine: proxyEngine(proxy, readsFiles, hasThreads), proxy };
}

/** Starts `work`, and gives it up after the time, if there is one. */
function within<Result>(
  milliseconds: number | undefined,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  if (!milliseconds) return work(controller.signal);
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      reject(new Error(`it did not start within env.wasm.initTimeout, ${milliseconds} ms`));
      controller.abort();
    }, milliseconds);
    void work(controller.signal)
      .then(resolve, reject)
      .finally(() => {
        clearTimeout(timer);
      });
  });
}

export async function startEngine(
  platform: Platform,
  flags: Env.WebAssemblyFlags,
): Promise<Engine> {
  const variant = chooseVariant(flags.simd);
  const kind = `${variant} ${flags.proxy ? 'proxy' : 'local'}`;
  const starting =
    started.get(kind) ??
    within(flags.initTimeout, (signal) => start(platform, variant, { ...flags }, signal));
  started.set(kind, starting);
  // What has failed is forgotten, so that the next session tries again.
  const forget = (): void => {
    if (started.get(kind) === starting) started.delete(kind);
  };
  const { engine, proxy } = await starting.catch((error: unknown) => {
    forget();
    throw error;
  });
  if (!proxy?.fault) return engine;
  forget();
  return startEngine(platform, flags);
}
