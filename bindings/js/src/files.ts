/** Gathers a model and its external data from paths, URLs, blobs and buffers. */
import type { InferenceSession } from 'onnxruntime-common';

import type { Engine, ExternalFile, LoadRequest } from './engine.js';
import type { Host } from './host.js';
import { messageOf } from './text.js';

/** By its tag, since `instanceof` fails on what another realm made. */
export function isBuffer(value: unknown): value is ArrayBufferLike {
  return /^\[object (Shared)?ArrayBuffer]$/.test(Object.prototype.toString.call(value));
}

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

export async function download(url: string): Promise<Uint8Array> {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP ${response.status} ${response.statusText}`.trim());
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    // Node.js says only "fetch failed", and keeps the reason in the cause.
    const reason = messageOf((error instanceof Error && error.cause) || error);
    throw new Error(`cannot download '${url.slice(0, 200)}': ${reason}`, { cause: error });
  }
}

async function contentsOf(host: Host, name: string, file: unknown): Promise<Uint8Array> {
  if (typeof file === 'string' || file instanceof URL) return host.read(String(file));
  if (file instanceof Blob) return new Uint8Array(await file.arrayBuffer());
  if (ArrayBuffer.isView(file)) return bytesOf(file);
  if (isBuffer(file)) return new Uint8Array(file);
  throw new TypeError(`external data '${name}' must be a path, a URL, a Blob or a buffer`);
}

async function externalFileOf(host: Host, entry: unknown): Promise<ExternalFile> {
  if (typeof entry === 'string') return { name: entry, bytes: await host.read(entry) };
  const { path, data } = (entry ?? {}) as { path?: unknown; data?: unknown };
  if (typeof path !== 'string') {
    throw new TypeError("an item of 'externalData' must be a location, or have a path and data");
  }
  return { name: path, bytes: await contentsOf(host, path, data) };
}

/** A model may know a file by the last part of its location, unless another has that name. */
function withShortNames(files: ExternalFile[]): ExternalFile[] {
  const taken = new Set(files.map(({ name }) => name.replace(/^(\.\/)+/, '')));
  return files.flatMap((file) => {
    const name = file.name.replace(/[?#].*/, '').replace(/.*[/\\]/, '');
    if (taken.has(name)) return [file];
    taken.add(name);
    return [file, { ...file, name }];
  });
}

export async function gatherFiles(
  host: Host,
  engine: Promise<Engine>,
  model: string | Uint8Array,
  { externalData }: InferenceSession.SessionOptions,
): Promise<Pick<LoadRequest, 'model' | 'externalFiles'>> {
  const entries: unknown = externalData ?? [];
  if (!Array.isArray(entries)) throw new TypeError("option 'externalData' must be an array");

  const path = typeof model === 'string' ? host.localPath(model) : undefined;
  const opensPath = path !== undefined && (await engine).readsFiles;
  // A bare path is of a file beside the model, which the library then finds by itself.
  const wanted = entries.filter(
    (entry) => !(opensPath && typeof entry === 'string' && host.localPath(entry) !== undefined),
  );
  const [source, ...files] = await Promise.all([
    opensPath ? path : typeof model === 'string' ? host.read(model) : model,
    ...wanted.map((entry) => externalFileOf(host, entry)),
  ]);
  return { model: source, externalFiles: withShortNames(files) };
}
