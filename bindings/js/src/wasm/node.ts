/** The WebAssembly engine in Node.js. */
import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';

import type { Env } from 'onnxruntime-common';

import type { Engine } from '../engine.js';
import { messageOf } from '../text.js';
import { startEngine } from './engine.js';
import { nodeServices } from './node-services.js';
import type { Platform } from './platform.js';

export const platform: Platform = {
  ...nodeServices,
  readsFiles: true,
  coreCount: availableParallelism(),
  hasThreads: true,

  startWorker() {
    // The process's own flags, such as --input-type, need not suit a worker.
    const worker = new Worker(new URL('./node-worker.cjs', import.meta.url), { execArgv: [] });
    return {
      post: worker.postMessage.bind(worker),
      listen(onMessage, onFailure) {
        worker.on('message', onMessage).on('error', (error) => {
          onFailure(messageOf(error));
        });
      },
      keepAlive(keeps) {
        worker[keeps ? 'ref' : 'unref']();
      },
      close: () => void worker.terminate(),
    };
  },

  locate: (location) =>
    /^(https?|file|data|blob):/i.test(location) ? new URL(location) : pathToFileURL(location),

  fetch: (url, signal) => (url.protocol === 'file:' ? readFile(url) : fetch(url, { signal })),
};

export function startWasmEngine(flags: Env.WebAssemblyFlags): Promise<Engine> {
  return startEngine(platform, flags);
}
