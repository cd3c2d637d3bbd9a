/** Between onnxruntime-common's tensors and the engines' feeds and outputs. */
import { type InferenceSession, Tensor } from 'onnxruntime-common';

import type { Feed, GpuData, Output, Port } from './engine.js';
import { bytesOf } from './files.js';

interface ElementType {
  readonly name: Tensor.Type;
  /** Its fr_dtype. */
  readonly dtype: number;
  /** What holds the elements; absent for strings. */
  readonly array?: { readonly name: string; new (buffer: ArrayBuffer): ArrayBufferView };
  /** JavaScript has two elements in a byte, the first in the low bits, where the library has one. */
  readonly isPacked?: true;
  /** The bytes of an element, for the types whose tensors can lie in a GPUBuffer. */
  readonly gpuBytes?: number;
}

const ELEMENT_TYPES: readonly ElementType[] = [
  { name: 'float32', dtype: 1, array: Float32Array, gpuBytes: 4 },
  { name: 'uint8', dtype: 2, array: Uint8Array, gpuBytes: 1 },
  { name: 'int8', dtype: 3, array: Int8Array },
  { name: 'uint16', dtype: 4, array: Uint16Array },
  { name: 'int16', dtype: 5, array: Int16Array },
  { name: 'int32', dtype: 6, array: Int32Array, gpuBytes: 4 },
  { name: 'int64', dtype: 7, array: BigInt64Array, gpuBytes: 8 },
  { name: 'string', dtype: 8 },
  { name: 'bool', dtype: 9, array: Uint8Array, gpuBytes: 1 },
  // Tensor makes a Float16Array of it where there is such a thing.
  { name: 'float16', dtype: 10, array: Uint16Array, gpuBytes: 2 },
  { name: 'float64', dtype: 11, array: Float64Array },
  { name: 'uint32', dtype: 12, array: Uint32Array, gpuBytes: 4 },
  { name: 'uint64', dtype: 13, array: BigUint64Array },
  { name: 'uint4', dtype: 21, array: Uint8Array, isPacked: true },
  { name: 'int4', dtype: 22, array: Uint8Array, isPacked: true },
];
const BY_NAME = new Map<unknown, ElementType>(ELEMENT_TYPES.map((type) => [type.name, type]));
const BY_DTYPE = new Map(ELEMENT_TYPES.map((type) => [type.dtype, type]));

type TypedArray = ArrayBufferView & { readonly length: number; [Symbol.toStringTag]: string };

function countOf(dims: readonly number[]): number {
  let count = 1;
  for (let axis = 0; axis < dims.length; axis++) count *= dims[axis] as number;
  return count;
}

function isShape(dims: unknown): dims is number[] {
  if (!Array.isArray(dims)) return false;
  for (let axis = 0; axis < dims.length; axis++) {
    if (!Number.isSafeInteger(dims[axis]) || dims[axis] < 0) return false;
  }
  return true;
}

function unpack(packed: Uint8Array, count: number): Uint8Array {
  const elements = new Uint8Array(count);
  for (let i = 0; i < count; i++) elements[i] = ((packed[i >>> 1] ?? 0) >> ((i & 1) * 4)) & 15;
  return elements;
}

function pack(elements: Uint8Array): Uint8Array {
  return new Uint8Array(Math.ceil(elements.length / 2)).map(
    (_, i) => (elements[2 * i] ?? 0) | ((elements[2 * i + 1] ?? 0) << 4),
  );
}

function isDataOf(type: ElementType, data: unknown): data is TypedArray | string[] {
  if (!type.array) return Array.isArray(data) && data.every((item) => typeof item === 'string');
  if (!ArrayBuffer.isView(data)) return false;
  if (data instanceof type.array) return true;
  const tag = (data as TypedArray)[Symbol.toStringTag];
  return tag === type.array.name || (type.name === 'float16' && tag === 'Float16Array');
}

function elementsOf(type: ElementType, data: TypedArray | string[], count: number): Feed['data'] {
  if (Array.isArray(data)) return data;
  if (type.isPacked) return unpack(bytesOf(data), count);
  // Node-API does not know Float16Array.
  return type.name === 'float16' ? bytesOf(data) : data;
}

/** `what` names the tensor, which is in a GPUBuffer that must have room for it. */
function gpuBufferOf(what: string, { type, dims, gpuBuffer }: Tensor): GPUBuffer {
  const elementBytes = BY_NAME.get(type)?.gpuBytes;
  if (!elementBytes) throw new TypeError(`${what} is of type ${type}, which must be on the CPU`);
  if (!(gpuBuffer instanceof GPUBuffer)) throw new TypeError(`${what} has no GPUBuffer`);
  const size = Math.ceil((countOf(dims) * elementBytes) / 4) * 4;
  if (gpuBuffer.size < size) {
    throw new RangeError(
      `${what} of shape [${dims.join()}] needs a buffer of ${size} bytes, not ${gpuBuffer.size}`,
    );
  }
  return gpuBuffer;
}

/** Goes by the fields: each build and each copy of onnxruntime-common has a Tensor of its own. */
export function feedOf(name: string, tensor: unknown, takesGpuBuffers = false): Feed {
  const { type: typeName, dims, location } = tensor as Partial<Tensor>;
  const type = BY_NAME.get(typeName);
  if (!type || !isShape(dims)) throw new TypeError(`input '${name}' is not a Tensor`);
  if (location === 'none') throw new Error(`input '${name}' has been disposed`);
  if (location === 'gpu-buffer' && takesGpuBuffers) {
    const buffer = gpuBufferOf(`input '${name}'`, tensor as Tensor);
    return { name, dtype: type.dtype, dims, data: { buffer } };
  }
  if (location !== undefined && location !== 'cpu' && location !== 'cpu-pinned') {
    throw new Error(`input '${name}' must be on the CPU, but its location is ${location}`);
  }
  const { data } = tensor as { data: unknown };
  if (!isDataOf(type, data)) {
    const holder = type.array?.name ?? 'list of strings';
    throw new TypeError(`input '${name}' is of type ${type.name}, but its data is no ${holder}`);
  }
  const count = countOf(dims);
  const length = type.isPacked ? Math.ceil(count / 2) : count;
  if (data.length !== length) {
    throw new RangeError(
      `input '${name}' of shape [${dims.join()}] needs data of length ${length}, not ${data.length}`,
    );
  }
  return { name, dtype: type.dtype, dims, data: elementsOf(type, data, count) };
}

const isOnGpu = (data: Output['data']): data is GpuData => 'buffer' in data;

export function tensorOf(name: string, { dtype, dims, data }: Output): Tensor {
  const type = BY_DTYPE.get(dtype);
  if (Array.isArray(data)) return new Tensor('string', data, dims);
  if (!type?.array) throw new TypeError(`output '${name}' is of a type that no Tensor can hold`);
  if (isOnGpu(data)) {
    return Tensor.fromGpuBuffer(data.buffer, {
      dataType: type.name as Tensor.GpuBufferDataTypes,
      dims,
      download: async () =>
        tensorOf(name, { dtype, dims, data: await data.download() }).data as Float32Array,
      dispose: () => {
        data.buffer.destroy();
      },
    });
  }
  const elements = type.isPacked ? pack(new Uint8Array(data)) : new type.array(data);
  return new Tensor(type.name, elements as Tensor.DataType, dims);
}

/** Copies an output into the tensor that the caller supplied for it. */
export async function fill(name: string, target: Tensor, output: Output): Promise<void> {
  const result = tensorOf(name, output);
  const [wanted, found] = [result, target].map(({ type, dims }) => `${type} [${dims.join()}]`);
  if (wanted !== found) {
    throw new TypeError(
      `output '${name}' is ${String(wanted)}, but its tensor is ${String(found)}`,
    );
  }
  if (isOnGpu(output.data)) {
    await output.data.copyTo(gpuBufferOf(`output '${name}'`, target));
    result.dispose();
    return;
  }
  const [to, from] = [target.data, result.data];
  if (Array.isArray(to)) (from as string[]).forEach((item, index) => (to[index] = item));
  else bytesOf(to).set(bytesOf(from as ArrayBufferView));
}

export const typeNameOf = (dtype: number): string => BY_DTYPE.get(dtype)?.name ?? 'undefined';

export function fitsGpuBuffer({ isTensor, dtype }: Port): boolean {
  return isTensor && BY_DTYPE.get(dtype)?.gpuBytes !== undefined;
}

/** An output whose type the model leaves open may yet turn out to fit. */
export function fitsTensor({ isTensor, dtype }: Port): boolean {
  return dtype === 0 || (isTensor && BY_DTYPE.has(dtype));
}

export function metadataOf(port: Port): InferenceSession.ValueMetadata {
  const { name, isTensor, dtype, shape } = port;
  if (!isTensor) return { name, isTensor };
  const type = BY_DTYPE.get(dtype)?.name ?? (port.type.replace(/.*\(|\)/g, '') as Tensor.Type);
  return { name, isTensor, type, shape };
}
