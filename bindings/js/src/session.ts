/**
 * The exported InferenceSession. onnxruntime-common's own class finds its runtime in a registry
 * where the first to claim a name keeps it, so in a program that also imports ONNX Runtime one of
 * the two would silently run the other's sessions. This one always runs Ferrule.
 */
import {
  type Backend,
  env,
  InferenceSession,
  type InferenceSessionFactory,
  type InferenceSessionHandler,
  registerBackend,
} from 'onnxruntime-common';

import { bytesOf, isBuffer } from './files.js';
import { createHandler } from './handler.js';
import type { Host } from './host.js';
import { addShortcut, prototype } from './shortcut.js';

/** The build takes it from package.json. */
declare const FERRULE_VERSION: string;

/** Options that bring their handler along, so that one backend serves every copy of the package. */
interface Handover extends InferenceSession.SessionOptions {
  readonly handler: InferenceSessionHandler;
}

const HANDOVER_BACKEND = 'ferrule';

function sliceOf(buffer: ArrayBufferLike, offset: number, length: unknown): Uint8Array {
  const size = length ?? buffer.byteLength - offset;
  if (typeof size !== 'number') throw new TypeError("'byteLength' must be a number");
  const isRange = Number.isInteger(offset) && Number.isInteger(size) && offset >= 0 && size > 0;
  if (!isRange || offset + size > buffer.byteLength) {
    throw new RangeError(`a buffer of ${buffer.byteLength} bytes has no ${size} from ${offset}`);
  }
  return new Uint8Array(buffer, offset, size);
}

/** The model, and what stands in the place of the options. */
function parseArguments([model, ...rest]: unknown[]): [string | Uint8Array, unknown] {
  const [first, second, third] = rest;
  if (typeof model === 'string' || model instanceof URL) return [String(model), first];
  if (ArrayBuffer.isView(model)) return [bytesOf(model), first];
  if (!isBuffer(model)) throw new TypeError('the model must be a path, a URL or a buffer');
  if (typeof first === 'number') return [sliceOf(model, first, second), third];
  return [new Uint8Array(model), first];
}

/** A negative priority keeps the backend from serving those who do not name it. */
function register(
  names: readonly string[],
  priority: number,
  createInferenceSessionHandler: Backend['createInferenceSessionHandler'],
): void {
  const backend = { init: () => Promise.resolve(), createInferenceSessionHandler };
  for (const name of names) {
    try {
      registerBackend(name, backend, priority);
    } catch {
      // Another copy of this package has the name, as when both of ONNX Runtime's are overridden.
    }
  }
}

export function sessionFactoryFor(host: Host): InferenceSessionFactory {
  Object.assign(env.versions, { ferrule: FERRULE_VERSION });
  register([HANDOVER_BACKEND], -1, (_, options) => Promise.resolve((options as Handover).handler));

  async function create(...args: unknown[]): Promise<InferenceSession> {
    const [model, options = {}] = parseArguments(args);
    if (typeof options !== 'object' || options === null) {
      throw new TypeError("'options' must be an object");
    }
    const handler = await createHandler(host, model, options);
    const handover: Handover = { executionProviders: [HANDOVER_BACKEND], handler };
    return addShortcut(await InferenceSession.create('', handover), handler);
  }

  // With the prototype of the sessions, so that `instanceof` holds.
  function factory(): never {
    throw new TypeError('a session comes from InferenceSession.create');
  }
  return Object.assign(factory, { prototype, create });
}

/** For programs that take InferenceSession from onnxruntime-common itself. */
export function claimProviderNames(host: Host): void {
  register(host.providers, 1, (model, options = {}) => createHandler(host, model, options));
}
