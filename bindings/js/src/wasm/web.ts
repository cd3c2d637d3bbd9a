import type { Env } from 'onnxruntime-common';

import type { Engine } from '../engine.js';

export const startWasmEngine: (flags: Env.WebAssemblyFlags) => Promise<Engine> = () =>
  Promise.reject(new Error('it is not part of this build'));
