import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after } from 'node:test';
import { pathToFileURL } from 'node:url';

import { env, InferenceSession, Tensor } from 'ferrule';

import { describeEngines, floats, operands, temporaryFolder } from './helpers.js';
import { arithmetic, model, node, optionalPort, port } from './models.js';
import { scaleBy, sequencePort, weight } from './models.js';

const scales = new Uint8Array(Float32Array.of(10, 100).buffer);

const server = createServer((request, response) => {
  const files = { '/model.onnx': arithmetic, '/weights.bin?signed=1': scales };
  if (request.url === '/cut.onnx') {
    response.writeHead(200, { 'content-length': 1000 }).write('half', () => response.destroy());
  } else {
    response.writeHead(files[request.url] ? 200 : 404).end(files[request.url]);
  }
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const site = `http://127.0.0.1:${server.address().port}`;
after(() => server.close());

async function assertComputes(session) {
  const { sum, product } = await session.run(operands());
  assert.deepEqual([sum.data, sum.dims], [Float32Array.of(4, 6), [1, 2]]);
  assert.deepEqual(product.data, Float32Array.of(3, 8));
}

async function assertScales(session) {
  const { y } = await session.run({ x: floats([1, 2]) });
  assert.deepEqual(y.data, Float32Array.of(10, 200));
}

describeEngines('creating a session', ({ it, open, provider }) => {
  it('takes a path, a URL or bytes', async (t) => {
    const path = join(temporaryFolder(t), 'módel #1.onnx');
    writeFileSync(path, arithmetic);
    const shared = new SharedArrayBuffer(arithmetic.length);
    new Uint8Array(shared).set(arithmetic);
    const padded = Buffer.from([0, ...arithmetic, 0]);
    const sources = [
      ...[path, pathToFileURL(path), pathToFileURL(path).href],
      ...[`${site}/model.onnx`, new URL('/model.onnx', site)],
      ...[arithmetic, arithmetic.buffer, shared, padded.subarray(1, -1)],
    ];
    for (const source of sources) await assertComputes(await open(t, source));
  });

  it('takes part of a buffer', async () => {
    const { buffer } = Uint8Array.from([0, 0, 0, ...arithmetic, 255]);
    const options = { executionProviders: [provider] };
    const session = await InferenceSession.create(buffer, 3, arithmetic.length, options);
    assert.ok(session instanceof InferenceSession);
    await assertComputes(session);
    await assert.rejects(InferenceSession.create(buffer, 9, arithmetic.length), RangeError);
  });

  it('does not depend on the bytes afterwards', async (t) => {
    const bytes = scaleBy(Float32Array.of(10, 100));
    const session = await open(t, bytes);
    bytes.fill(0);
    await assertScales(session);
  });

  it('says why a model cannot be had, and other sessions live on', async (t) => {
    const session = await open(t, arithmetic);
    const unknownOperator = model({
      nodes: [node('Frobnicate', ['x'], ['y'])],
      inputs: [port('x', 'float32')],
      outputs: [port('y', 'float32')],
    });
    for (const [source, message] of [
      [`${site}/absent.onnx`, /cannot download '.*absent.onnx': HTTP 404/],
      [`${site}/cut.onnx`, /cannot download '.*cut.onnx': \w/],
      [join(temporaryFolder(t), 'absent.onnx'), /absent.onnx/],
      [arithmetic.subarray(0, 40), /cut off after 40 bytes/],
      [new Uint8Array(), /empty/],
      [unknownOperator, /Frobnicate/],
      [42, /must be a path, a URL or a buffer/],
    ]) {
      await assert.rejects(open(t, source), message);
    }
    await assertComputes(session);
  });

  it('describes inputs and outputs', async (t) => {
    const session = await open(
      t,
      model({
        nodes: [node('SequenceLength', ['list'], ['length']), node('Relu', ['x'], ['y'])],
        inputs: [port('x', 'float16', ['batch_size', null, 3]), sequencePort('list', 'int32')],
        outputs: [port('length', 'int64', []), port('y', 'float16', ['batch_size', null, 3])],
      }),
    );
    assert.deepEqual(session.inputNames, ['x', 'list']);
    assert.deepEqual(session.outputNames, ['length', 'y']);
    assert.deepEqual(session.inputMetadata, [
      { name: 'x', isTensor: true, type: 'float16', shape: ['batch_size', '', 3] },
      { name: 'list', isTensor: false },
    ]);
    const [length] = session.outputMetadata;
    assert.deepEqual(length, { name: 'length', isTensor: true, type: 'int64', shape: [] });
  });
});

describeEngines('external data', ({ it, open }) => {
  it('is found beside a model that is given by its path', async (t) => {
    const folder = temporaryFolder(t);
    mkdirSync(join(folder, 'data'));
    writeFileSync(join(folder, 'data/weights.bin'), scales);
    writeFileSync(join(folder, 'model.onnx'), scaleBy('data/weights.bin'));
    for (const externalData of [undefined, ['data/weights.bin']]) {
      await assertScales(await open(t, join(folder, 'model.onnx'), { externalData }));
    }
  });

  it('may be a buffer, a Blob, a path or a URL', async (t) => {
    const [path, url] = [join(temporaryFolder(t), 'weights.bin'), `${site}/weights.bin?signed=1`];
    writeFileSync(path, scales);
    const described = [scales, scales.buffer, new Blob([scales]), path, url].map((data) => ({
      path: './weights.bin',
      data,
    }));
    for (const entry of [...described, path, url]) {
      await assertScales(await open(t, scaleBy('weights.bin'), { externalData: [entry] }));
    }
  });

  it('may be several files of one name in different folders', async (t) => {
    const folder = temporaryFolder(t);
    const paths = ['one', 'two'].map((name) => join(folder, name, 'weights.bin'));
    for (const path of paths) {
      mkdirSync(join(path, '..'));
      writeFileSync(path, scales);
    }
    await assertScales(await open(t, scaleBy('weights.bin'), { externalData: paths }));
  });

  it('is named when it is missing or short', async (t) => {
    const short = [{ path: 'weights.bin', data: scales.subarray(4) }];
    await assert.rejects(open(t, scaleBy('weights.bin')), /weights.bin/);
    await assert.rejects(open(t, scaleBy('weights.bin'), { externalData: short }), /'w'/);
    await assert.rejects(open(t, arithmetic, { externalData: [{ path: 'w' }] }), /'w' must be/);
  });
});

describeEngines('running', ({ it, open, provider }) => {
  it('returns only what is fetched', async (t) => {
    const session = await open(t, arithmetic);
    for (const fetches of [['product'], { product: null }]) {
      const results = await session.run(operands(), fetches);
      assert.deepEqual(Object.keys(results), ['product']);
      assert.ok(results.product instanceof Tensor);
    }
    await assert.rejects(session.run(operands(), ['quotient']), RangeError);
  });

  it('fills a tensor that the caller supplies', async (t) => {
    const session = await open(t, arithmetic);
    const sum = floats([0, 0], [1, 2]);
    assert.equal((await session.run(operands(), { sum })).sum, sum);
    assert.deepEqual(sum.data, Float32Array.of(4, 6));
    await assert.rejects(
      session.run(operands(), { sum: floats([0]) }),
      /output 'sum' is float32 \[1,2], but its tensor is float32 \[1]/,
    );
  });

  it('keeps overlapping runs apart', async (t) => {
    const session = await open(t, arithmetic);
    const counts = Array.from({ length: 200 }, (_, index) => index * 37);
    const runs = counts.map((rows) => {
      const a = floats(new Float32Array(rows * 2).fill(rows), [rows, 2]);
      return session.run({ a, b: a });
    });
    for (const [index, { sum }] of (await Promise.all(runs)).entries()) {
      assert.deepEqual(sum.data, new Float32Array(counts[index] * 2).fill(counts[index] * 2));
    }
  });

  it('ignores unknown feeds, and lets a feed override a default', async (t) => {
    const session = await open(
      t,
      model({
        nodes: [node('Mul', ['x', 'w'], ['y'])],
        weights: [weight('w', 'float32', [2], Float32Array.of(10, 100))],
        inputs: [port('x', 'float32', [2]), port('w', 'float32', [2])],
        outputs: [port('y', 'float32', [2])],
      }),
    );
    assert.deepEqual(session.inputNames, ['x']);
    await assertScales(session);
    const { y } = await session.run({ x: floats([1, 2]), w: floats([5, 5]), other: 'anything' });
    assert.deepEqual(y.data, Float32Array.of(5, 10));
  });

  // The addon gets a short request as arguments, a longer one partly so, and a long one not.
  for (const count of [3, 30, 300]) {
    it(`tells ${count} feeds and outputs apart`, async (t) => {
      const indices = Array.from({ length: count }, (_, i) => i);
      const session = await open(
        t,
        model({
          nodes: indices.map((i) => node('Neg', [`x${i}`], [`y${i}`])),
          inputs: indices.map((i) => port(`x${i}`, 'float32')),
          outputs: indices.map((i) => port(`y${i}`, 'float32')),
        }),
      );
      const dimsOf = (i) => new Array(i % 4).fill(1);
      const feeds = Object.fromEntries(indices.map((i) => [`x${i}`, floats([i + 1], dimsOf(i))]));
      const outputs = await session.run(feeds, { tag: 'many', logSeverityLevel: 3 });
      assert.deepEqual(
        indices.map((i) => [outputs[`y${i}`].data[0], outputs[`y${i}`].dims]),
        indices.map((i) => [-i - 1, dimsOf(i)]),
      );
    });
  }

  it("shows a plain run to env.trace and to a program's own method", async (t) => {
    const session = await open(t, arithmetic);
    const stamps = t.mock.method(console, 'timeStamp', () => {});
    for (const method of ['time', 'timeEnd']) t.mock.method(console, method, () => {});
    env.trace = true;
    await assertComputes(session).finally(() => delete env.trace);
    assert.ok(stamps.mock.callCount() > 0);

    const spy = t.mock.method(InferenceSession.prototype, 'run');
    await assertComputes(session);
    assert.equal(spy.mock.callCount(), 1);
  });

  it('refuses feeds that are no object of tensors', async (t) => {
    const session = await open(t, arithmetic);
    for (const feeds of [undefined, null, 'a', [operands().a], operands().a]) {
      await assert.rejects(session.run(feeds), /'feeds' must be an object/);
    }
  });

  it('takes null for an optional input, and leaves out an empty output', async (t) => {
    const session = await open(
      t,
      model({
        nodes: [node('Identity', ['x'], ['y'])],
        inputs: [optionalPort('x', 'float32')],
        outputs: [optionalPort('y', 'float32')],
      }),
    );
    assert.deepEqual(await session.run({ x: null }), {});
    assert.deepEqual((await session.run({ x: floats([7]) })).y.data, Float32Array.of(7));
  });

  it('refuses only the outputs that no Tensor can hold', async (t) => {
    const session = await open(
      t,
      model({
        nodes: [
          node('SequenceConstruct', ['x'], ['list']),
          node('Cast', ['x'], ['narrow'], { to: 16 }),
          node('Neg', ['x'], ['y']),
        ],
        inputs: [port('x', 'float32')],
        outputs: [
          sequencePort('list', 'float32'),
          port('narrow', 'bfloat16'),
          port('y', 'float32'),
        ],
      }),
    );
    const x = floats([1]);
    await assert.rejects(session.run({ x }), /'list' is seq\(tensor\(float\)\)/);
    await assert.rejects(session.run({ x }, ['narrow']), /'narrow' is tensor\(bfloat16\)/);
    assert.deepEqual((await session.run({ x }, ['y'])).y.data, Float32Array.of(-1));
  });

  it('names what is wrong with a feed, and then still works', async (t) => {
    const session = await open(t, arithmetic);
    const [disposed, detached] = [operands().a, operands().a];
    disposed.dispose();
    structuredClone(detached.data, { transfer: [detached.data.buffer] });
    for (const [a, message] of [
      [undefined, /input 'a' is missing/],
      [null, /missing: 'a'/],
      [[1, 2], /input 'a' is not a Tensor/],
      [new Tensor('int32', [1, 2], [1, 2]), /'a' must be tensor\(float\), but is tensor\(int32\)/],
      [floats([1, 2, 3], [1, 3]), /'a' must have shape/],
      [disposed, /'a' has been disposed/],
      [detached, /needs data of length 2, not 0/],
      [{ type: 'float32', dims: [-1, -2], data: new Float32Array(2) }, /is not a Tensor/],
      [{ type: 'float32', dims: [1, 2], data: new Uint8Array(2) }, /its data is no Float32Array/],
      [{ type: 'string', dims: [1], data: [1] }, /its data is no list of strings/],
      [{ type: 'float32', dims: [1, 2], location: 'gpu-buffer' }, /must be on the CPU/],
    ]) {
      await assert.rejects(session.run({ ...operands(), a }), message);
    }
    const [a, b] = [2, 3].map((rows) => floats(new Float32Array(rows * 2), [rows, 2]));
    await assert.rejects(session.run({ a, b }), /Add_sum/);
    await assertComputes(session);
  });

  it('lets runs end before a release, and refuses all use after it', async () => {
    const session = await InferenceSession.create(arithmetic, { executionProviders: [provider] });
    const runs = Array.from({ length: 20 }, () => assertComputes(session));
    const releasing = session.release();
    await assert.rejects(session.run(operands()), /has been released/);
    await Promise.all([...runs, releasing]);
    await assert.rejects(session.release(), /has been released/);
    assert.throws(() => session.endProfiling(), /has been released/);
  });
});
