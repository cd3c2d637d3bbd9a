/**
 * Finds and compiles the module. Programs written for ONNX Runtime point `wasmPaths` and
 * `wasmBinary` at its files, which must not be loaded, and need not even be fetched.
 */
import type { Env } from 'onnxruntime-common';

import { bytesOf } from '../files.js';
import { globalSeverity, logWarning } from '../log.js';
import { messageOf } from '../text.js';
import type { Platform } from './platform.js';
import { installedUrl, type Variant } from './variants.js';

/** The imports lie within this many bytes of a module's start. */
const HEAD_BYTES = 4096;
const OWN_IMPORT = '\x07ferrule\x0cthread_index';

export interface Binary {
  readonly module: WebAssembly.Module;
  /** Where it came from, if that was a folder that `wasmPaths` named. */
  readonly folder?: URL;
}

function isFerrule(bytes: Uint8Array): boolean {
  return String.fromCharCode(...bytes.subarray(0, HEAD_BYTES)).includes(OWN_IMPORT);
}

/** Compiles while the file arrives, where it is known to be Ferrule's and the server allows. */
async function compileFrom(
  platform: Platform,
  url: URL,
  isOwn: boolean,
  signal: AbortSignal,
): Promise<Binary> {
  try {
    const source = await platform.fetch(url, signal);
    if (!(source instanceof Uint8Array)) {
      if (!source.ok) throw new Error(`HTTP ${source.status} ${source.statusText}`.trim());
      if (isOwn && source.headers.get('Content-Type') === 'application/wasm') {
        return { module: await WebAssembly.compileStreaming(source) };
      }
    }
    const bytes =
      source instanceof Uint8Array ? source : new Uint8Array(await source.arrayBuffer());
    if (!isFerrule(bytes)) throw new Error("it is not Ferrule's WebAssembly module");
    return { module: await WebAssembly.compile(bytes) };
  } catch (cause) {
    throw new Error(`cannot load '${url.href.slice(0, 200)}': ${messageOf(cause)}`, { cause });
  }
}

/** The places to try, in order. */
function attemptsFor(
  platform: Platform,
  variant: Variant,
  paths: Env.WebAssemblyFlags['wasmPaths'],
  signal: AbortSignal,
): (() => Promise<Binary>)[] {
  const installed = async (): Promise<Binary> =>
    compileFrom(platform, installedUrl(variant), true, signal);
  if (typeof paths === 'string') {
    const inFolder = async (): Promise<Binary> => {
      const url = platform.locate(`${paths}ferrule-${variant}.wasm`);
      return { ...(await compileFrom(platform, url, true, signal)), folder: url };
    };
    // A folder may hold only ONNX Runtime's files; one named after it almost surely does.
    return /onnxruntime|transformers/.test(paths) ? [installed, inFolder] : [inFolder, installed];
  }
  const file = String(paths?.wasm ?? '');
  if (!file || /ort-[^/]*\.wasm/.test(file)) return [installed];
  return [() => compileFrom(platform, platform.locate(file), false, signal), installed];
}

export async function loadBinary(
  platform: Platform,
  variant: Variant,
  { wasmBinary, wasmPaths }: Env.WebAssemblyFlags,
  signal: AbortSignal,
): Promise<Binary> {
  if (wasmBinary) {
    const bytes = ArrayBuffer.isView(wasmBinary) ? bytesOf(wasmBinary) : new Uint8Array(wasmBinary);
    if (isFerrule(bytes)) return { module: await WebAssembly.compile(bytes.slice()) };
  }
  const failures: string[] = [];
  for (const attempt of attemptsFor(platform, variant, wasmPaths, signal)) {
    const binary = await attempt().catch((error: unknown) => void failures.push(messageOf(error)));
    if (!binary) continue;
    for (const failure of failures)
      logWarning(globalSeverity(), `${failure}; another copy is used`);
    return binary;
  }
  throw new Error(failures.join('; '));
}
