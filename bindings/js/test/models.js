// A small writer of ONNX files, and the models that several tests share.

export const DTYPES = {
  ...{ float32: 1, uint8: 2, int8: 3, uint16: 4, int16: 5, int32: 6, int64: 7, string: 8 },
  ...{ bool: 9, float16: 10, float64: 11, uint32: 12, uint64: 13, bfloat16: 16 },
  ...{ uint4: 21, int4: 22 },
};

function varint(number) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(number));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

/** A protobuf message from {field number: integer, text, bytes, or a list of those}. */
function message(fields) {
  const bytes = Object.entries(fields).flatMap(([number, values]) =>
    [values ?? []].flat().flatMap((value) => {
      if (typeof value === 'number') return [...varint(number * 8), ...varint(value)];
      const contents = typeof value === 'string' ? new TextEncoder().encode(value) : value;
      return [...varint(number * 8 + 2), ...varint(contents.length), ...contents];
    }),
  );
  return Uint8Array.from(bytes);
}

/** In `shape`, a text names a free dimension and null leaves it unnamed. */
function tensorType(type, shape) {
  const dim = (size) => message(typeof size === 'string' ? { 2: size } : { 1: size });
  return message({ 1: message({ 1: DTYPES[type], 2: shape && message({ 1: shape.map(dim) }) }) });
}

export const port = (name, type, shape) => message({ 1: name, 2: tensorType(type, shape) });

const containerPort = (field) => (name, type, shape) =>
  message({ 1: name, 2: message({ [field]: message({ 1: tensorType(type, shape) }) }) });
export const sequencePort = containerPort(4);
export const optionalPort = containerPort(9);

/** `data` is a typed array, or the name of an external file. */
export function weight(name, type, dims, data) {
  const contents =
    typeof data === 'string'
      ? { 13: message({ 1: 'location', 2: data }), 14: 1 }
      : { 9: new Uint8Array(data.buffer) };
  return message({ 1: dims, 2: DTYPES[type], 8: name, ...contents });
}

/** An attribute is an integer or a graph. */
export function node(operator, inputs, outputs, attributes = {}) {
  const attribute = ([name, value]) =>
    message({
      1: name,
      ...(typeof value === 'number' ? { 3: value, 20: 2 } : { 6: value, 20: 5 }),
    });
  const name = `${operator}_${outputs[0]}`;
  const encoded = Object.entries(attributes).map(attribute);
  return message({ 1: inputs, 2: outputs, 3: name, 4: operator, 5: encoded });
}

export const graph = ({ nodes, weights, inputs, outputs }) =>
  message({ 1: nodes, 2: 'test', 5: weights, 11: inputs, 12: outputs });

export const model = (parts) => message({ 1: 10, 7: graph(parts), 8: message({ 2: 21 }) });

/** sum = a + b, product = a * b. */
export const arithmetic = model({
  nodes: [node('Add', ['a', 'b'], ['sum']), node('Mul', ['a', 'b'], ['product'])],
  inputs: [port('a', 'float32', ['rows', 2]), port('b', 'float32', ['rows', 2])],
  outputs: [port('sum', 'float32', ['rows', 2]), port('product', 'float32', ['rows', 2])],
});

/** y = x * w, with w in an external file. */
export const scaleBy = (file) =>
  model({
    nodes: [node('Mul', ['x', 'w'], ['y'])],
    weights: [weight('w', 'float32', [2], file)],
    inputs: [port('x', 'float32', [2])],
    outputs: [port('y', 'float32', [2])],
  });

/** y = x, converted. */
export const cast = (from, to) =>
  model({
    nodes: [
      from === to ? node('Identity', ['x'], ['y']) : node('Cast', ['x'], ['y'], { to: DTYPES[to] }),
    ],
    inputs: [port('x', from)],
    outputs: [port('y', to)],
  });

/** total = 0 + 1 + ... + (count - 1), by a Loop: it runs for as long as it is asked to. */
export const counter = model({
  nodes: [
    node('Loop', ['count', '', 'zero'], ['total'], {
      body: graph({
        nodes: [node('Identity', ['go'], ['go_on']), node('Add', ['before', 'i'], ['after'])],
        inputs: [port('i', 'int64', []), port('go', 'bool', []), port('before', 'int64', [])],
        outputs: [port('go_on', 'bool', []), port('after', 'int64', [])],
      }),
    }),
  ],
  weights: [weight('zero', 'int64', [], new BigInt64Array(1))],
  inputs: [port('count', 'int64', [])],
  outputs: [port('total', 'int64', [])],
});
