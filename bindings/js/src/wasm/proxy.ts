/** The engine of env.wasm.proxy: a worker calls the library, and this thread stays free. */
import type { Engine, EngineSession, Feed, LoadRequest, Ports } from '../engine.js';
import { bytesOf } from '../files.js';
import type { Peer } from './peer.js';
import type { WorkerMethods } from './worker.js';

type Worker = Peer<WorkerMethods>;

/** What is sent leaves this thread, so the user's buffers are copied first. */
function copyOfLoad({ model, settings, externalFiles }: LoadRequest): LoadRequest {
  const copies = new Map<Uint8Array, Uint8Array>();
  const copyOf = (bytes: Uint8Array): Uint8Array => {
    const copy = copies.get(bytes) ?? bytesOf(bytes).slice();
    copies.set(bytes, copy);
    return copy;
  };
  return {
    model: typeof model === 'string' ? model : copyOf(model),
    settings,
    externalFiles: externalFiles.map(({ name, bytes }) => ({ name, bytes: copyOf(bytes) })),
  };
}

function copyOfFeed(feed: Feed): Feed {
  return ArrayBuffer.isView(feed.data) ? { ...feed, data: bytesOf(feed.data).slice() } : feed;
}

function sessionIn(worker: Worker, id: number, ports: Ports, sharesMemory: boolean): EngineSession {
  // A busy worker reads no messages, so only shared memory can stop its run.
  const stopFlags = new Map<number, Int32Array>();
  return {
    ports,
    async run(request) {
      const flag = sharesMemory ? new Int32Array(new SharedArrayBuffer(4)) : undefined;
      if (flag) stopFlags.set(request.id, flag);
      try {
        const feeds = request.feeds.map(copyOfFeed);
        return await worker.call('run', id, { ...request, feeds }, flag);
      } finally {
        stopFlags.delete(request.id);
      }
    },
    cancel(runId) {
      const flag = stopFlags.get(runId);
      if (flag) Atomics.store(flag, 0, 1);
    },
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
    checkProvider: (name) => worker.call('checkProvider', name),
    async load(request) {
      const id = sessionCount++;
      const ports = await worker.call('load', id, copyOfLoad(request));
      return sessionIn(worker, id, ports, sharesMemory);
    },
  };
}
