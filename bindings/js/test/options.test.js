// Each option is shown to act: by the library's log, by a profile, or by the results.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';

import { InferenceSession, listSupportedBackends } from 'ferrule';

import { describeEngines, floats, inNewProcess, operands, temporaryFolder } from './helpers.js';
import { arithmetic, model, node, port } from './models.js';

/** Makes and runs a session for each case, all in one process. Resolves to what each logged. */
async function logsOf(provider, cases) {
  const { stderr } = await inNewProcess(`
    const chain = models.model({
      nodes: [['a', 'c'], ['c', 'd']].map(([x, y]) => models.node('Softmax', [x], [y]))
        .concat(models.node('Add', ['d', 'b'], ['e'])),
      inputs: ['a', 'b'].map((name) => models.port(name, 'float32', [1, 2])),
      outputs: [models.port('e', 'float32')],
    });
    for (const { env = {}, session, run = {} } of ${JSON.stringify(cases)}) {
      Object.assign(ort.env, { logLevel: 'warning', debug: false }, env.top);
      ort.env.wasm.numThreads = env.numThreads;
      const options = { executionProviders: ['${provider}'], ...session };
      const opened = await ort.InferenceSession.create(chain, options);
      await opened.run(operands(), run);
      await opened.release();
      console.error('====');
    }`);
  return stderr.split('====\n');
}

function profiledOperators(folder) {
  const [file, ...others] = readdirSync(folder);
  assert.match(file, /^trace_.*\.json$/);
  assert.deepEqual(others, []);
  const events = JSON.parse(readFileSync(join(folder, file), 'utf8'));
  return events.filter(({ cat }) => cat === 'Node').map(({ args }) => args.op_name);
}

describeEngines('options', ({ it, open, provider }) => {
  it("of logging: the run's win over the session's, and those over env", async () => {
    const info = { top: { logLevel: 'info' } };
    const [plain, byEnv, byDebug, silenced, labelled, byRun, quietRun] = await logsOf(provider, [
      {},
      { env: info },
      { env: { top: { debug: true } } },
      { env: info, session: { logSeverityLevel: 3 } },
      { session: { logSeverityLevel: 0, logVerbosityLevel: 1, logId: 'mine' } },
      { run: { logSeverityLevel: 0, logVerbosityLevel: 1, tag: 'this run' } },
      { session: { logSeverityLevel: 0, logVerbosityLevel: 1 }, run: { logSeverityLevel: 2 } },
    ]);
    assert.deepEqual([plain, silenced], ['', '']);
    for (const log of [byEnv, byDebug]) assert.match(log, /\[I ferrule] loaded in/);
    assert.match(labelled, /\[V ferrule mine] step Add/);
    assert.match(byRun, /^(\[V ferrule this run] .*\n)+$/);
    assert.doesNotMatch(quietRun, /step Add/);
  });

  it("of threads: the session's wins over env, which is only for wasm", async () => {
    const session = { logSeverityLevel: 1 };
    const logs = await logsOf(provider, [
      { env: { numThreads: 3 }, session },
      { env: { numThreads: 3 }, session: { ...session, intraOpNumThreads: 1 } },
      { session },
    ]);
    const [byEnv, own, automatic] = logs.map((log) => /threads: (\d+)/.exec(log)?.[1]);
    assert.deepEqual([byEnv, own], [provider === 'wasm' ? '3' : automatic, '1']);
  });

  it('of optimisation and memory reach the library', async () => {
    const verbose = { logSeverityLevel: 0, logVerbosityLevel: 1 };
    const [all, basic, disabled, less, unplanned] = await logsOf(
      provider,
      [
        {},
        { graphOptimizationLevel: 'basic' },
        { graphOptimizationLevel: 'disabled' },
        { extra: { optimization: { disable_specified_optimizers: 'GeluFusion' } } },
        { enableMemPattern: false },
      ].map((options) => ({ session: { ...verbose, ...options } })),
    );
    const passes = (log) => ['ConstantFolding', 'GeluFusion'].map((pass) => log.includes(pass));
    assert.deepEqual(passes(all), [true, true]);
    assert.deepEqual(passes(basic), [true, false]);
    assert.deepEqual(passes(disabled), [false, false]);
    assert.deepEqual(passes(less), [true, false]);
    assert.match(all, / [1-9]\d* bytes planned/);
    assert.doesNotMatch(unplanned, / [1-9]\d* bytes planned/);
  });

  it('are checked by the library, each under its own name', async (t) => {
    for (const [options, message] of [
      [{ intraOpNumThreads: 1.5 }, /intra_op_num_threads takes an integer/],
      [{ interOpNumThreads: 'many' }, /inter_op_num_threads takes an integer/],
      [{ graphOptimizationLevel: 'most' }, /takes disabled\|basic\|extended\|layout\|all/],
      [{ executionMode: 'eager' }, /execution_mode takes sequential\|parallel/],
      [{ enableCpuMemArena: 'maybe' }, /enable_cpu_mem_arena takes/],
      [{ executionProviders: [{ name: provider, useArena: 7 }] }, /enable_cpu_mem_arena takes/],
      [{ logSeverityLevel: 9 }, /log_severity_level takes/],
      [{ freeDimensionOverrides: { rows: -1 } }, /free_dimension takes/],
      [{ extra: { ferrule: { precision: 'rough' } } }, /precision takes exact\|fast/],
      [{ extra: { ferrule: { memory_limit: 100 } } }, /memory_limit is 100 bytes/],
      [{ extra: { ferrule: { run_timeout_ms: 'soon' } } }, /run_timeout_ms takes a number/],
    ]) {
      await assert.rejects(open(t, arithmetic, options), message);
    }
    const session = await open(t, arithmetic);
    await assert.rejects(session.run(operands(), { logSeverityLevel: 9 }), /log_severity_level/);
  });

  it('that are unknown, unset or for a GPU do no harm', async (t) => {
    const session = await open(t, arithmetic, {
      ...{ unheardOf: 1, logId: undefined, extra: { session: { unheard_of: true } } },
      ...{ preferredOutputLocation: 'gpu-buffer', enableGraphCapture: true },
      ...{ executionMode: 'parallel', interOpNumThreads: 2, enableCpuMemArena: false },
    });
    const { sum } = await session.run(operands(), { extra: { memory: { shrink: '1' } } });
    assert.deepEqual([sum.location, sum.data], ['cpu', Float32Array.of(4, 6)]);
  });

  it('freeDimensionOverrides fixes a size', async (t) => {
    const session = await open(t, arithmetic, { freeDimensionOverrides: { rows: 3 } });
    assert.deepEqual(session.outputMetadata[0].shape, [3, 2]);
    await assert.rejects(session.run(operands()), /must have shape \[3,2]/);
  });

  it('optimizedModelFilePath saves a model that loads', async (t) => {
    const optimizedModelFilePath = join(temporaryFolder(t), 'saved.onnx');
    const wasteful = model({
      nodes: [node('Identity', ['x'], ['same']), node('Neg', ['same'], ['y'])],
      inputs: [port('x', 'float32', [1])],
      outputs: [port('y', 'float32', [1])],
    });
    await open(t, wasteful, { optimizedModelFilePath });
    assert.ok(!readFileSync(optimizedModelFilePath).includes('Identity'));
    const { y } = await (await open(t, optimizedModelFilePath)).run({ x: floats([1]) });
    assert.deepEqual(y.data, Float32Array.of(-1));
  });

  it('enableProfiling writes the runs until endProfiling, or else until release', async (t) => {
    for (const endsEarly of [true, false]) {
      const folder = temporaryFolder(t);
      const session = await InferenceSession.create(arithmetic, {
        ...{ executionProviders: [provider], enableProfiling: true },
        profileFilePrefix: join(folder, 'trace'),
      });
      session.startProfiling();
      await session.run(operands());
      if (endsEarly) session.endProfiling();
      assert.equal(readdirSync(folder).length, endsEarly ? 1 : 0);
      await session.run(operands());
      await session.release();
      const once = ['Add', 'Mul'];
      assert.deepEqual(profiledOperators(folder), endsEarly ? once : [...once, ...once]);
    }
  });
});

describe('options of the wrong kind', () => {
  it('are TypeErrors that name the field', async () => {
    const circular = {};
    circular.again = circular;
    for (const [options, message] of [
      ['fast', /'options' must be an object/],
      [{ logId: {} }, /'logId' must be a string/],
      [{ logId: 'a\0b' }, /'logId' contains a NUL/],
      [{ freeDimensionOverrides: [1] }, /'freeDimensionOverrides' must be an object/],
      [{ extra: circular }, /'extra.again' contains itself/],
      [{ externalData: 'weights.bin' }, /'externalData' must be an array/],
      [{ executionProviders: 'cpu' }, /'executionProviders' must be an array/],
      [{ executionProviders: [{}] }, /must be a name, or an object with a name/],
    ]) {
      await assert.rejects(InferenceSession.create(arithmetic, options), {
        name: 'TypeError',
        message,
      });
    }
  });
});

describe('providers', () => {
  const create = (executionProviders, options) =>
    InferenceSession.create(arithmetic, { executionProviders, ...options });

  it('that are absent are passed over, each with a warning', async (t) => {
    const warn = t.mock.method(console, 'warn', () => {});
    const session = await create([{ name: 'dml', deviceId: 0 }, 'webgl', 'x\x1b[2J\u202e', 'cpu']);
    assert.deepEqual((await session.run(operands())).sum.data, Float32Array.of(4, 6));
    const [dml, webgl, unknown, ...more] = warn.mock.calls.map((call) => call.arguments[0]);
    assert.match(dml, /the dml provider is not available: it needs Windows/);
    assert.match(webgl, /webgl provider is not available: the providers here are cpu, cuda/);
    assert.match(unknown, /the x\\x1b\[2J\\u202e provider/);
    assert.deepEqual(more, []);

    await create(['dml', 'cpu'], { logSeverityLevel: 3 });
    await create(['cpu', 'dml']);
    await create([]);
    assert.equal(warn.mock.callCount(), 3);
  });

  it('that are absent are an error if none remains, or if that is asked for', async () => {
    await assert.rejects(create(['dml', 'coreml']), /no available backend found: the dml .*coreml/);
    const extra = { session: { disable_cpu_ep_fallback: '1' } };
    await assert.rejects(create(['dml', 'cpu'], { extra }), /dml provider is not available/);
  });

  for (const name of ['cuda', 'webgpu']) {
    it(`may begin with ${name}, with or without a GPU`, async (t) => {
      const warn = t.mock.method(console, 'warn', () => {});
      const session = await create([{ name, deviceId: 0 }, 'cpu']);
      assert.deepEqual((await session.run(operands())).sum.data, Float32Array.of(4, 6));
      const reasons = await create([name]).then(
        () => [],
        ({ message }) => [message.replace('no available backend found:', '[W ferrule]')],
      );
      assert.deepEqual(
        warn.mock.calls.map((call) => call.arguments[0]),
        reasons,
      );
    });
  }

  it('that the build has are listed', () => {
    assert.deepEqual(listSupportedBackends()[0], { name: 'cpu', bundled: true });
  });
});
