/** Copies tensors into the module's memory and out of it. */
import type { Feed, Output, Step } from '../engine.js';
import { bytesOf } from '../files.js';
import type { Core, Scope } from './core.js';
import type { BufferExchange, OpenedDevice } from './devices.js';
import type { Address, StepWords } from './exports.js';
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

/** As the library calls it. */
export function deviceName(scope: Scope, { provider, number }: OpenedDevice): Address {
  return scope.text(`${provider}:${number}`);
}

/** The name of the device that has the elements, or 0, and their address. */
function place(scope: Scope, data: Feed['data'], gpu?: OpenedDevice): [Address, Address] {
  if (ArrayBuffer.isView(data)) return [0, scope.bytes(bytesOf(data))];
  if (!('buffer' in data)) return [0, writeStrings(scope, data)];
  const buffers = gpu?.device.buffers;
  if (!buffers) throw new Error('the session takes no GPU buffers');
  const address = buffers.borrow(data.buffer);
  scope.defer(() => {
    buffers.giveBack(address);
  });
  return [deviceName(scope, gpu), address];
}

/** An fr_value that lives as long as the scope. */
export function writeTensor(
  scope: Scope,
  { dtype, dims, data }: Omit<Feed, 'name'>,
  gpu?: OpenedDevice,
): Address {
  const { core } = scope;
  const halves: number[] = [];
  for (const size of dims) halves.push(size % 2 ** 32, Math.floor(size / 2 ** 32));
  const shape = scope.words(halves);
  const [device, elements] = place(scope, data, gpu);
  const tensor = core.create((result, error) =>
    core.api.fr_tensor_wrap_on(device, dtype, shape, dims.length, elements, result, error),
  );
  return destroyWith(scope, tensor);
}

function describe({ api, heap }: Core, value: Address): Omit<Output, 'data'> {
  const dims = heap.dims(api.fr_value_dims(value), api.fr_value_rank(value));
  return { dtype: api.fr_value_dtype(value), dims };
}

export function readStep(core: Core, words: StepWords): Step {
  const { heap } = core;
  const [index, name, operator, provider, startNs, endNs, ...operands] = words;
  const describeAll = (values: Address, length: number): Step['inputs'] =>
    Array.from({ length }, (_, i) => heap.word(values, i))
      .filter(Boolean)
      .map((value) => describe(core, value));
  return {
    ...{ index, startNs, endNs },
    ...{ name: heap.text(name), operator: heap.text(operator), provider: heap.text(provider) },
    inputs: describeAll(operands[0], operands[1]),
    outputs: describeAll(operands[2], operands[3]),
  };
}

/** Null for an empty optional. `buffers` are those of the device where it lies, if it does. */
export function readTensor(core: Core, value: Address, buffers?: BufferExchange): Output | null {
  const { api, heap } = core;
  if (api.fr_value_kind(value) === NO_VALUE) return null;
  const { dtype, dims } = describe(core, value);
  const [elements, length] = [api.fr_value_data(value), api.fr_value_count(value)];
  const textAt = (_: unknown, i: number): string =>
    heap.text(heap.word(elements, 2 * i), heap.word(elements, 2 * i + 1));
  if (dtype === STRING) return { dtype, dims, data: Array.from({ length }, textAt) };
  const size = length * api.fr_dtype_size(dtype);
  const data = buffers?.handOver(elements, size) ?? heap.bytes(elements, size).slice().buffer;
  return { dtype, dims, data };
}
