/** The package in Node.js. */
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';

import * as common from 'onnxruntime-common';

import type { Engine } from './engine.js';
import { download } from './files.js';
import type { Host } from './host.js';
import { startNativeEngine } from './native.js';
import { claimProviderNames, sessionFactoryFor } from './session.js';
import { messageOf } from './text.js';
import { startWasmEngine } from './wasm/node.js';

let native: Engine | Error | undefined;
let hasWarnedOfFallback = false;

/** The addon's engine, or why there is none. */
function nativeEngine(): Engine | Error {
  try {
    native ??= startNativeEngine();
  } catch (error) {
    native = new Error(`the addon does not load (${messageOf(error).replace(/\n.*/s, '')})`);
  }
  return native;
}

const host: Host = {
  providers: ['cpu', 'cuda', 'dml', 'wasm', 'webgpu'],
  defaultProvider: 'cpu',
  ignoresUnknownFeeds: true,

  async engineFor(provider, warn) {
    if (provider === 'wasm') return startWasmEngine(common.env.wasm);
    const engine = nativeEngine();
    if (!(engine instanceof Error)) return engine;
    if (provider !== 'cpu') throw engine;
    if (!hasWarnedOfFallback) warn(`${engine.message}, so the cpu provider runs as WebAssembly`);
    hasWarnedOfFallback = true;
    return startWasmEngine(common.env.wasm);
  },

  localPath(location) {
    if (/^file:/i.test(location)) return fileURLToPath(location);
    return /^(https?:\/\/|data:|blob:)/i.test(location) ? undefined : location;
  },

  read(location) {
    const path = this.localPath(location);
    return path === undefined ? download(location) : readFile(path);
  },
};

// Under its own name the package leaves the names to ONNX Runtime, which may be in use beside it.
if (/\/onnxruntime-(node|web)\/dist\/[^/]*$/.test(import.meta.url)) claimProviderNames(host);

// The version of onnxruntime-node whose interface this is.
if (!common.env.versions.node)
  Object.assign(common.env.versions, { node: common.env.versions.common });

export * from 'onnxruntime-common';
export const InferenceSession = sessionFactoryFor(host);

/** The providers that this build has. One that is not `bundled` needs its maker's libraries. */
export function listSupportedBackends(): { name: string; bundled: boolean }[] {
  const onWindows: Record<string, boolean> = process.platform === 'win32' ? { dml: false } : {};
  const bundled = { cpu: true, cuda: false, ...onWindows, wasm: true, webgpu: false };
  return Object.entries(bundled).map(([name, bundled]) => ({ name, bundled }));
}

export default { ...common, InferenceSession, listSupportedBackends };
