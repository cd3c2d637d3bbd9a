/** The WebAssembly engine in a browser. */
import type { Env } from 'onnxruntime-common';

import type { Engine } from '../engine.js';
import { startEngine } from './engine.js';
import type { Platform } from './platform.js';
import { webServices } from './web-services.js';

/** Long enough for a download to begin. */
const OFFER_MS = 60_000;

/** As in ONNX Runtime, a profile is printed and a model is offered as a download. */
function deliver(path: string, parts: Uint8Array<ArrayBuffer>[]): void {
  if (path.endsWith('.json')) {
    const decoder = new TextDecoder();
    console.log(parts.map((part) => decoder.decode(part, { stream: true })).join(''));
    return;
  }
  if (typeof document === 'undefined') throw new Error('only a page can offer a download');
  const href = URL.createObjectURL(new Blob(parts));
  Object.assign(document.createElement('a'), { href, download: path }).click();
  setTimeout(() => {
    URL.revokeObjectURL(href);
  }, OFFER_MS);
}

/** A worker's script must be of the page's origin, but may itself import one from elsewhere. */
function workerOf(script: URL): Worker {
  if (script.origin === location.origin) return new Worker(script);
  const source = `importScripts(${JSON.stringify(script.href)});`;
  return new Worker(URL.createObjectURL(new Blob([source], { type: 'text/javascript' })));
}

const platform: Platform = {
  ...webServices(deliver),
  readsFiles: false,
  // A server that renders pages may import this module, and has no navigator.
  get coreCount() {
    return typeof navigator === 'undefined' ? 1 : navigator.hardwareConcurrency || 1;
  },
  // A service worker can start no others.
  hasThreads: globalThis.crossOriginIsolated && typeof Worker !== 'undefined',

  startWorker(folder) {
    // The script stands alone, so a bundler need only copy it, as it does the modules.
    const script = folder
      ? new URL('ferrule-worker.js', folder)
      : new URL('./ferrule-worker.js', import.meta.url);
    const worker = workerOf(script);
    return {
      post: worker.postMessage.bind(worker),
      listen(onMessage, onFailure) {
        worker.onmessage = ({ data }) => {
          onMessage(data);
        };
        worker.onerror = (event) => {
          event.preventDefault();
          onFailure(event.message || `cannot load '${script.href.slice(0, 200)}'`);
        };
      },
      close: worker.terminate.bind(worker),
    };
  },

  locate: (path) =>
    new URL(path, typeof document === 'undefined' ? location.href : document.baseURI),
  fetch: (url, signal) => fetch(url, { signal }),
};

export function startWasmEngine(flags: Env.WebAssemblyFlags): Promise<Engine> {
  return startEngine(platform, flags);
}
