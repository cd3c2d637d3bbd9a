/** Copies tensors into the module's memory and out of it. */
import type { Feed, Output } from '../engine.js';
import { bytesOf } from '../files.js';
import type { Core, Scope } from './core.js';
import type { Address } from './exports.js';
import { encoder } from './heap.js';

const NO_VALUE = 0;
const STRING = 8;

/** An array of fr_string. */
function writeStrings(scope: Scope, strings: readonly string[]): Address {
  const encoded = strings.map((text) => encoder.encode(text));
  let next = scope.allocate(encoded.reduce((total, { length }) => total + length, 0));
  return scope.words(
    encoded.flatMap((bytes) => {
      scope.core.heap.bytes(next, bytes.length).set(bytes);
      next += bytes.length;
      return [next - bytes.length, bytes.length];
    }),
  );
}

export function destroyWith(scope: Scope, value: Address): Address {
  scope.defer(() => {
    scope.core.api.fr_value_destroy(value);
  });
  return value;
}

/** An fr_value that lives as long as the scope. */
export function writeTensor(scope: Scope, { dtype, dims, data }: Omit<Feed, 'name'>): Address {
  const { core } = scope;
  const halves: number[] = [];
  for (const size of dims) halves.push(size % 2 ** 32, Math.floor(size / 2 ** 32));
  const shape = scope.words(halves);
  const elements = ArrayBuffer.isView(data)
    ? scope.bytes(bytesOf(data))
    : writeStrings(scope, data);
  const tensor = core.create((result, error) =>
    core.api.fr_tensor_wrap(dtype, shape, dims.length, elements, result, error),
  );
  return destroyWith(scope, tensor);
}

/** Null for an empty optional. */
export function readTensor({ api, heap }: Core, value: Address): Output | null {
  if (api.fr_value_kind(value) === NO_VALUE) return null;
  const dtype = api.fr_value_dtype(value);
  const dims = heap.dims(api.fr_value_dims(value), api.fr_value_rank(value));
  const [elements, length] = [api.fr_value_data(value), api.fr_value_count(value)];
  const textAt = (_: unknown, i: number): string =>
    heap.text(heap.word(elements, 2 * i), heap.word(elements, 2 * i + 1));
  const data =
    dtype === STRING
      ? Array.from({ length }, textAt)
      : heap.bytes(elements, length * api.fr_dtype_size(dtype)).slice().buffer;
  return { dtype, dims, data };
}
