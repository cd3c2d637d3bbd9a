import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { runInNewContext } from 'node:vm';

import { Tensor } from 'ferrule';

import { describeEngines, floats } from './helpers.js';
import { cast } from './models.js';

/** For each type: some data, and the numbers that it stands for where they differ. */
const SAMPLES = {
  float32: [Float32Array.of(1.5, -0, Infinity)],
  float64: [Float64Array.of(Math.PI, -1e300, NaN)],
  float16: [Uint16Array.of(0x3e00, 0xc000, 0x7bff), [1.5, -2, 65504]],
  int8: [Int8Array.of(-128, 0, 127)],
  uint8: [Uint8Array.of(0, 1, 255)],
  int16: [Int16Array.of(-32768, 1, 32767)],
  uint16: [Uint16Array.of(0, 1, 65535)],
  int32: [Int32Array.of(-(2 ** 31), 1, 2 ** 31 - 1)],
  uint32: [Uint32Array.of(0, 1, 2 ** 32 - 1)],
  int64: [BigInt64Array.of(-(2n ** 63n), 1n, 2n ** 40n)],
  uint64: [BigUint64Array.of(0n, 1n, 2n ** 63n)],
  bool: [Uint8Array.of(1, 0, 1)],
  int4: [Uint8Array.of(0x78, 0x0f), [-8, 7, -1]],
  uint4: [Uint8Array.of(0x78, 0x0f), [8, 7, 15]],
};

describeEngines('tensors', ({ it, open }) => {
  const convert = async (t, x, to) => (await (await open(t, cast(x.type, to))).run({ x })).y;

  for (const [type, [data, numbers = data]] of Object.entries(SAMPLES)) {
    it(`of ${type} go in and come out`, async (t) => {
      const x = new Tensor(type, data, [3]);
      const wide = await convert(t, x, 'float64');
      assert.deepEqual(wide.data, Float64Array.from(numbers, Number));
      const back = await convert(t, wide, type);
      assert.deepEqual([back.type, back.dims, back.data], [type, [3], x.data]);
    });
  }

  it('of strings keep every character', async (t) => {
    const texts = ['', 'plain', 'ünï 世界 🙂', 'nul\0inside', '\ufeffmarked', 'x'.repeat(70000)];
    const y = await convert(t, new Tensor('string', texts, [2, 3]), 'string');
    assert.deepEqual([y.data, y.dims], [texts, [2, 3]]);
  });

  it('may be empty, or scalars', async (t) => {
    for (const x of [floats([], [2, 0]), new Tensor('string', [], [0]), floats([5], [])]) {
      const y = await convert(t, x, x.type);
      assert.deepEqual([y.data, y.dims], [x.data, x.dims]);
    }
  });

  it('may be part of a buffer, shared, or from another realm or Tensor class', async (t) => {
    const shared = new Float32Array(new SharedArrayBuffer(8));
    shared.set([1, 2]);
    const CommonJsTensor = createRequire(import.meta.url)('onnxruntime-common').Tensor;
    assert.notEqual(CommonJsTensor, Tensor);
    for (const x of [
      floats(Float32Array.of(0, 1, 2, 3).subarray(1, 3)),
      floats(shared),
      new CommonJsTensor('float32', [1, 2]),
      { type: 'float32', dims: [2], data: runInNewContext('Float32Array.of(1, 2)') },
    ]) {
      assert.deepEqual((await convert(t, x, 'int32')).data, Int32Array.of(1, 2));
    }
  });

  it('that come out own their memory, whatever their size', async (t) => {
    const session = await open(t, cast('float32', 'float32'));
    for (const size of [1, 100_000]) {
      const x = floats(new Float32Array(size).fill(1));
      const { y } = await session.run({ x });
      x.data.fill(2);
      await session.run({ x });
      assert.deepEqual(y.data, new Float32Array(size).fill(1));
      assert.equal(y.data.buffer.byteLength, size * 4);
    }
  });
});
