// What is the browser's own about the webgpu provider. tests/gpu checks its arithmetic.
/* global bufferOf, detour, failure, floats, models, onGpu, ort, sum */
import assert from 'node:assert/strict';
import { describe } from 'node:test';

import { it, openBlank } from './browser.js';

/**
 * Adds the globals `onGpu(model, options)`; `floats(values, dims)`; `bufferOf(device, values)`; and
 * the model `detour`, y = (x x) det(x x), whose determinant is the CPU's work.
 */
async function openWithGpu(t) {
  const opened = await openBlank(t);
  await opened.page.evaluate(() => {
    const { model, node, port } = models;
    Object.assign(globalThis, {
      onGpu: (bytes, options) =>
        ort.InferenceSession.create(bytes, { executionProviders: ['webgpu'], ...options }),
      floats: (values, dims) => new ort.Tensor('float32', values, dims),
      bufferOf(device, values) {
        const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
        const buffer = device.createBuffer({ size: 4 * values.length, usage });
        device.queue.writeBuffer(buffer, 0, new Float32Array(values));
        return buffer;
      },
      detour: model({
        nodes: [
          node('MatMul', ['x', 'x'], ['square']),
          node('Det', ['square'], ['volume']),
          node('Mul', ['square', 'volume'], ['y']),
        ],
        inputs: [port('x', 'float32', [2, 2])],
        outputs: [port('y', 'float32', [2, 2])],
      }),
    });
  });
  return opened;
}

for (const proxy of [false, true]) {
  describe(`webgpu ${proxy ? 'in the proxy' : 'on the main thread'}`, () => {
    it('pauses for the CPU in runs that overlap, and profiles where nodes ran', async (t) => {
      const { page, log, uncaught } = await openWithGpu(t);
      const results = await page.evaluate(async (proxy) => {
        ort.env.wasm.proxy = proxy;
        const corner = async (session, n) =>
          (await session.run({ x: floats([n, 0, 0, 1], [2, 2]) })).y.data[0];
        const [plain, profiled] = await Promise.all([
          onGpu(detour),
          onGpu(detour, { enableProfiling: true }),
        ]);
        const runs = [1, 2, 3, 4].map((n) => corner(plain, n));
        const results = await Promise.all([...runs, corner(profiled, 5)]);
        await profiled.release();
        return results;
      }, proxy);
      assert.deepEqual([results, uncaught], [[1, 16, 81, 256, 625], []]);
      const steps = JSON.parse(log.at(-1)).filter(({ cat }) => cat === 'Node');
      assert.deepEqual(
        steps.map(({ args }) => `${args.op_name} ${args.provider.slice(0, 3)}`),
        ['MemcpyFromHost Web', 'MatMul Web', 'MemcpyToHost Web', 'Det CPU', 'Mul Web'],
      );
    });
  });
}

describe('tensors in GPU buffers', () => {
  it('pass from one run to the next without a read-back', async (t) => {
    const { page } = await openWithGpu(t);
    const found = await page.evaluate(async () => {
      const session = await onGpu(models.arithmetic, { preferredOutputLocation: 'gpu-buffer' });
      const mapping = GPUBuffer.prototype.mapAsync;
      GPUBuffer.prototype.mapAsync = undefined;
      const first = await session.run({ a: floats([1, 2], [1, 2]), b: floats([3, 4], [1, 2]) });
      const second = await session.run({ a: first.sum, b: first.product });
      GPUBuffer.prototype.mapAsync = mapping;
      first.product.dispose();
      const empty = await session.run({ a: floats([], [0, 2]), b: floats([], [0, 2]) });
      await session.release();
      const read = async (tensor) => [tensor.location, ...(await tensor.getData(true))];
      return Promise.all([first.sum, second.sum, second.product, empty.sum].map(read));
    });
    const expected = [[4, 6], [7, 14], [12, 48], []];
    assert.deepEqual(
      found,
      expected.map((data) => ['gpu-buffer', ...data]),
    );
  });

  it('are chosen by name, wherever the output is computed or the feed is read', async (t) => {
    const { page } = await openWithGpu(t);
    const found = await page.evaluate(async () => {
      const { model, node, port } = models;
      const bytes = model({
        nodes: [node('Det', ['x'], ['volume']), node('Transpose', ['x'], ['turned'])],
        inputs: [port('x', 'float32', [2, 2])],
        outputs: [port('volume', 'float32', []), port('turned', 'float32', [2, 2])],
      });
      const session = await onGpu(bytes, { preferredOutputLocation: { volume: 'gpu-buffer' } });
      const buffer = bufferOf(await ort.env.webgpu.device, [2, 1, 0, 4]);
      const x = ort.Tensor.fromGpuBuffer(buffer, { dataType: 'float32', dims: [2, 2] });
      const { volume, turned } = await session.run({ x });
      return [volume.location, ...(await volume.getData()), turned.location, ...turned.data];
    });
    assert.deepEqual(found, ['gpu-buffer', 8, 'cpu', 2, 0, 1, 4]);
  });

  it("may be the user's own, on the user's device, as feeds and as results", async (t) => {
    const { page } = await openWithGpu(t);
    const found = await page.evaluate(async () => {
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      ort.env.webgpu.device = device;
      const session = await onGpu(models.arithmetic);
      const [a, sum] = [
        [1, 2],
        [0, 0],
      ].map((values) =>
        ort.Tensor.fromGpuBuffer(bufferOf(device, values), { dataType: 'float32', dims: [1, 2] }),
      );
      const results = await session.run({ a, b: a }, { sum });
      const { product } = await session.run({ a: sum, b: a });
      return [results.sum === sum, ort.env.webgpu.device === device, ...product.data];
    });
    assert.deepEqual(found, [true, true, 2, 8]);
  });

  it('are refused with a reason if they do not fit, and the session lives on', async (t) => {
    const { page, uncaught } = await openWithGpu(t);
    const [messages, after] = await page.evaluate(async () => {
      const session = await onGpu(models.arithmetic);
      const onCpu = await ort.InferenceSession.create(models.arithmetic);
      const feed = (to, buffer) => {
        const a = ort.Tensor.fromGpuBuffer(buffer, { dataType: 'float32', dims: [1, 2] });
        return to.run({ a, b: a });
      };
      const { device } = ort.env.webgpu;
      const destroyed = bufferOf(device, [1, 2]);
      destroyed.destroy();
      const attempts = [
        feed(session, bufferOf(device, [1])),
        feed(session, destroyed),
        feed(onCpu, bufferOf(device, [1, 2])),
        onGpu(models.arithmetic, { preferredOutputLocation: 'gpu' }),
      ];
      return [await Promise.all(attempts.map(failure)), await sum(session)];
    });
    const expected = [
      /input 'a' of shape \[1,2\] needs a buffer of 8 bytes, not 4/,
      /WebGPU refused the work: .*destroyed/s,
      /input 'a' must be on the CPU/,
      /'preferredOutputLocation' takes 'cpu' or 'gpu-buffer'/,
    ];
    for (const [index, pattern] of expected.entries()) assert.match(messages[index], pattern);
    assert.deepEqual([after, uncaught], [[2, 4], []]);
  });
});

describe('the webgpu provider', () => {
  it('asks for the adapter that env.webgpu names, and without one yields to the next', async (t) => {
    const { page, log } = await openWithGpu(t);
    const [asked, alone, next, absent] = await page.evaluate(async () => {
      let asked;
      navigator.gpu.requestAdapter = async (options) => ((asked = options), null);
      Object.assign(ort.env.webgpu, { powerPreference: 'low-power', forceFallbackAdapter: true });
      const alone = await failure(onGpu(models.arithmetic));
      const next = await onGpu(models.arithmetic, { executionProviders: ['webgpu', 'wasm'] });
      delete Navigator.prototype.gpu;
      return [asked, alone, await sum(next), await failure(onGpu(models.arithmetic))];
    });
    assert.deepEqual(asked, { powerPreference: 'low-power', forceFallbackAdapter: true });
    assert.match(alone, /no available backend found: the webgpu provider .* offers no adapter/);
    assert.deepEqual(next, [2, 4]);
    assert.match(log.join('\n'), /\[W ferrule\] the webgpu provider is not available/);
    assert.match(absent, /this browser has no WebGPU/);
  });

  it('reports its kernels to env.webgpu.profiling, but not the nodes that it must leave', async (t) => {
    const { page } = await openWithGpu(t);
    const reports = await page.evaluate(async () => {
      const executionProviders = [{ name: 'webgpu', forceCpuNodeNames: ['other', 'Mul_y'] }];
      const session = await onGpu(detour, { executionProviders });
      const reports = [];
      ort.env.webgpu.profiling = { mode: 'default', ondata: (report) => reports.push(report) };
      await session.run({ x: floats([2, 0, 0, 1], [2, 2]) });
      return reports;
    });
    assert.deepEqual(
      reports.map(({ kernelType }) => kernelType),
      ['MemcpyFromHost', 'MatMul', 'MemcpyToHost'],
    );
    const { kernelName, inputsMetadata, outputsMetadata, startTime, endTime } = reports[1];
    const square = { dataType: 'float32', dims: [2, 2] };
    assert.deepEqual(
      [kernelName, inputsMetadata, outputsMetadata],
      ['MatMul_square', [square, square], [square]],
    );
    assert.ok(startTime >= reports[0].endTime && endTime > startTime);
  });

  it('fails the sessions of a lost device, and gives new ones another', async (t) => {
    const { page, uncaught } = await openWithGpu(t);
    const [messages, after] = await page.evaluate(async () => {
      const doomed = await onGpu(models.arithmetic);
      await sum(doomed);
      ort.env.webgpu.device.destroy();
      const messages = [await failure(sum(doomed)), await failure(sum(doomed))];
      await doomed.release();
      return [messages, await sum(await onGpu(models.arithmetic))];
    });
    for (const message of messages) assert.match(message, /device is lost .*create its sessions/s);
    assert.deepEqual([after, uncaught], [[2, 4], []]);
  });

  it("yields to the next if the user's device is lost", async (t) => {
    const { page } = await openWithGpu(t);
    const message = await page.evaluate(async () => {
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      device.destroy();
      await device.lost;
      return failure(
        onGpu(models.arithmetic, { executionProviders: [{ name: 'webgpu', device }] }),
      );
    });
    assert.match(message, /webgpu provider is not available: its device is lost/);
  });

  it("leaves a weight above the adapter's limit to the CPU, and refuses such a feed", async (t) => {
    const { page, log } = await openWithGpu(t);
    const [picked, message] = await page.evaluate(async () => {
      const { model, node, port, weight } = models;
      Object.defineProperty(GPUSupportedLimits.prototype, 'maxStorageBufferBindingSize', {
        get: () => 1024,
      });
      const table = Float32Array.from({ length: 300 }, (_, index) => index);
      const lookup = model({
        nodes: [node('Gather', ['table', 'i'], ['y'])],
        weights: [weight('table', 'float32', [300], table)],
        inputs: [port('i', 'int32', [1])],
        outputs: [port('y', 'float32', [1])],
      });
      const session = await onGpu(lookup, { logSeverityLevel: 1 });
      const { y } = await session.run({ i: new ort.Tensor('int32', [299]) });
      const a = floats(table, [150, 2]);
      return [y.data[0], await failure((await onGpu(models.arithmetic)).run({ a, b: a }))];
    });
    assert.equal(picked, 299);
    assert.match(
      log.join('\n'),
      /declines node 'Gather_y' .* a weight is above the device's limit/,
    );
    assert.match(message, /300 elements is above the device's limit of 256/);
  });

  it('reports exhausted memory, and keeps no buffer that it did not get', async (t) => {
    const { page, uncaught } = await openWithGpu(t);
    const [messages, after] = await page.evaluate(async () => {
      const session = await onGpu(models.arithmetic);
      const { device } = ort.env.webgpu;
      // As the specification has it: the buffer is invalid, and a scope catches the error.
      let hasFailed = false;
      device.createBuffer = ({ size }) => {
        hasFailed = true;
        return GPUDevice.prototype.createBuffer.call(device, { size, usage: 0 });
      };
      device.popErrorScope = () => {
        const caught = GPUDevice.prototype.popErrorScope.call(device);
        const error = hasFailed && new GPUOutOfMemoryError('no memory');
        hasFailed = false;
        return error ? Promise.resolve(error) : caught;
      };
      const externalData = [{ path: 'w', data: new Float32Array([1, 2]).buffer }];
      const messages = [
        await failure(sum(session)),
        await failure(onGpu(models.scaleBy('w'), { externalData })),
      ];
      delete device.createBuffer;
      return [messages, await sum(session)];
    });
    for (const message of messages) assert.match(message, /the GPU is out of memory: use smaller/);
    assert.deepEqual([after, uncaught], [[2, 4], []]);
  });

  it('leaves the page free to end a run', async (t) => {
    const { page } = await openWithGpu(t);
    const message = await page.evaluate(async () => {
      const { graph, model, node, port } = models;
      const square = (name) => port(name, 'float32', [1, 1]);
      const body = graph({
        nodes: [node('Identity', ['go'], ['go_on']), node('MatMul', ['x', 'x'], ['next'])],
        inputs: [port('i', 'int64', []), port('go', 'bool', []), square('h')],
        outputs: [port('go_on', 'bool', []), square('next')],
      });
      const session = await onGpu(
        model({
          nodes: [node('Loop', ['count', '', 'x'], ['y'], { body })],
          inputs: [port('count', 'int64', []), square('x')],
          outputs: [square('y')],
        }),
      );
      const options = {};
      setTimeout(() => (options.terminate = true), 50);
      const count = new ort.Tensor('int64', [2n ** 40n], []);
      return failure(session.run({ count, x: floats([1], [1, 1]) }, options));
    });
    assert.match(message, /terminate/);
  });
});
