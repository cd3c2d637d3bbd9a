/** The engine of env.wasm.proxy: a worker calls the library, and this thread stays free. */
import type { Engine, EngineSession, Feed, LoadRequest, Ports, Provider } from '../engine.js';
import { bytesOf } from '../files.js';
import type { Peer } from './peer.js';
import { StopFlags } from './stop-flags.js';
import type { WorkerMethods } from './worker.js';

type Worker = Peer<WorkerMethods>;

/** Such as a GPUDevice or a canvas cannot be sent. */
function copyOfProvider({ name, options }: Provider): Provider {
  const scalars = Object.entries(options).filter(([, value]) => Object(value) !== value);
  return { name, options: Object.fromEntries(scalars) };
}

/** What is sent leaves this thread, so the user's buffers are copied first. */
function copyOfLoad({ model, provider, settings, externalFiles }: LoadRequest): LoadRequest {
  const copies = new Map<Uint8Array, Uint8Array>();
  const copyOf = (bytes: Uint8Array): Uint8Array => {
    const copy = copies.get(bytes) ?? bytesOf(bytes).slice();
    copies.set(bytes, copy);
    return copy;
  };
  return {
    model: typeof model === 'string' ? model : copyOf(model),
    provider: copyOfProvider(provider),
    settings,
    externalFiles: externalFiles.map(({ name, bytes }) => ({ name, bytes: copyOf(bytes) })),
  };
}

function copyOfFeed(feed: Feed): Feed {
  return ArrayBuffer.isView(feed.data) ? { ...feed, data: bytesOf(feed.data).slice() } : feed;
}

function sessionIn(worker: Worker, id: number, ports: Ports, sharesMemory: boolean): EngineSession {
  // A busy worker reads no messages, so only shared memory can stop its run.
  const stopFlags = new StopFlags(sharesMemory ? SharedArrayBuffer : undefined);
  return {
    ports,
    run: (request) =>
      stopFlags.during(request.id, (flag) =>
        worker.call('run', id, { ...request, feeds: request.feeds.map(copyOfFeed) }, flag),
      ),
    cancel: stopFlags.raise,
    endProfiling: () => worker.call('endProfiling', id),
    release: async () => {
      if (!worker.fault) await worker.call('release', id);
    },
  };
}

export function proxyEngine(worker: Worker, readsFiles: boolean, sharesMemory: boolean): Engine {
  let sessionCount = 0;
  return {
    kind: 'wasm',
    readsFiles,
    checkProvider: (provider) => worker.call('checkProvider', copyOfProvider(provider)),
    async load(request) {
      const id = sessionCount++;
      const ports = await worker.call('load', id, copyOfLoad(request));
      return sessionIn(worker, id, ports, sharesMemory);
    },
  };
}
