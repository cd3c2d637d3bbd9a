/** The package in a page or a web worker. */
import * as common from 'onnxruntime-common';

import { download } from './files.js';
import type { Host } from './host.js';
import { claimProviderNames, sessionFactoryFor } from './session.js';
import { startWasmEngine } from './wasm/web.js';

const host: Host = {
  providers: ['wasm', 'cpu', 'webgl', 'webgpu'],
  defaultProvider: 'wasm',
  ignoresUnknownFeeds: false,
  engineFor: () => startWasmEngine(common.env.wasm),
  localPath: () => undefined,
  read: download,
};

// onnxruntime-web's bundles have a registry of their own, so nothing contends for the names.
claimProviderNames(host);

// env.versions.web stays unset: from it, clients work out where to download ONNX Runtime's binaries.

export * from 'onnxruntime-common';
export const InferenceSession = sessionFactoryFor(host);

/** The providers that this build has. */
export function listSupportedBackends(): { name: string; bundled: boolean }[] {
  return ['wasm', 'webgpu', 'webgl'].map((name) => ({ name, bundled: true }));
}

export default { ...common, InferenceSession, listSupportedBackends };
