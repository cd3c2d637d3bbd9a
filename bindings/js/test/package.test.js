import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';

import { env } from 'ferrule';

import { inNewProcess, root, temporaryFolder, withoutWasm } from './helpers.js';
import { arithmetic } from './models.js';
import { NATIVE_KERNELS, npm, pack, runNode, sumProgram, writeFiles } from './projects.js';

const SUBPATHS = ['', '/wasm', '/webgpu', '/webgl', '/all'];

describe('the tarball, installed outside the checkout', () => {
  const project = temporaryFolder({ after });
  const evaluate = (source) => runNode(project, '--input-type=module', '--eval', source);

  before(async () => {
    const tarball = `file:${await pack(project)}`;
    const overrides = { 'onnxruntime-node': tarball, 'onnxruntime-web': tarball };
    const wanted = { 'onnxruntime-node': '1.30.0', 'onnxruntime-web': '1.30.0' };
    writeFiles(project, {
      'package.json': { dependencies: { ferrule: tarball, client: 'file:client' }, overrides },
      'client/package.json': { name: 'client', version: '1.0.0', dependencies: wanted },
      'model.onnx': arithmetic,
    });
    await npm(project, ['install', '--install-links']);
  });

  it('runs a model on the addon, under its own name and as an override', async () => {
    for (const name of ['ferrule', 'onnxruntime-node']) {
      const { stdout, stderr } = await runNode(project, '--eval', sumProgram(name));
      assert.equal(stdout, '2,4\n');
      assert.match(stderr, NATIVE_KERNELS);
    }
  });

  it('has the same exports at each subpath, imported or required', async () => {
    const { stdout } = await evaluate(`
      import { createRequire } from 'node:module';
      for (const subpath of ${JSON.stringify(SUBPATHS)}) {
        const imported = await import('ferrule' + subpath);
        const required = createRequire(import.meta.url)('ferrule' + subpath);
        for (const ort of [imported, imported.default, required, required.default]) {
          const { InferenceSession, Tensor, env, registerBackend, listSupportedBackends } = ort;
          const functions = [InferenceSession.create, Tensor, registerBackend, listSupportedBackends];
          console.log(functions.every((each) => typeof each === 'function'), env.logLevel);
        }
      }`);
    assert.equal(stdout, 'true warning\n'.repeat(SUBPATHS.length * 4));
  });

  it("as an override, serves onnxruntime-common's own InferenceSession", async () => {
    const both = `require('onnxruntime-node'); require('onnxruntime-web');`;
    const { stdout } = await runNode(project, '--eval', both + sumProgram('onnxruntime-common'));
    assert.equal(stdout, '2,4\n');
  });

  it('has typings for both module systems', async () => {
    const source = `
      import ort, { InferenceSession, Tensor, env, listSupportedBackends } from 'ferrule';
      import * as web from 'ferrule/webgpu';
      const options: InferenceSession.SessionOptions = { executionProviders: ['cpu'] };
      export const session: Promise<InferenceSession> =
        InferenceSession.create(new URL('file:///model.onnx'), options);
      export const data: Float32Array = new Tensor('float32', [1]).data;
      export const rest = [ort.env.logLevel, env.wasm.proxy, web.Tensor, listSupportedBackends()];
      // @ts-expect-error There is no such level.
      options.graphOptimizationLevel = 'most';`;
    writeFiles(project, { 'typed.mts': source, 'typed.cts': source });
    const tsc = join(root, 'node_modules/typescript/bin/tsc');
    const flags = ['--noEmit', '--strict', '--skipDefaultLibCheck', '--module', 'nodenext'];
    assert.equal((await runNode(project, tsc, ...flags, 'typed.mts', 'typed.cts')).stdout, '');
  });

  it('runs as WebAssembly where the addon cannot be built', { skip: withoutWasm }, async (t) => {
    const copy = temporaryFolder(t);
    cpSync(project, copy, { recursive: true });
    const dist = join(copy, 'node_modules/ferrule/dist');
    for (const file of readdirSync(dist)) if (file.endsWith('.node')) rmSync(join(dist, file));
    await npm(copy, ['rebuild', 'ferrule'], { env: { ...process.env, CC: 'no-such-compiler' } });

    const { stdout, stderr } = await runNode(copy, '--eval', sumProgram('ferrule'));
    assert.equal(stdout, '2,4\n');
    assert.match(stderr, /the addon does not load .* runs as WebAssembly/);
    assert.match(stderr, /kernels: (simd128|relaxed)/);
  });
});

describe('the package', () => {
  it("has the library's version", () => {
    const header = readFileSync(join(root, 'include/ferrule.h'), 'utf8');
    assert.equal(env.versions.ferrule, /FR_VERSION "(.*)"/.exec(header)[1]);
  });

  it('neither takes nor gives up sessions beside another runtime', async () => {
    const { stdout } = await inNewProcess(`
      import * as common from 'onnxruntime-common';
      const createInferenceSessionHandler = async () => ({ inputNames: ['other'] });
      common.registerBackend('cpu', { async init() {}, createInferenceSessionHandler }, 100);
      for (const { InferenceSession } of [ort, common]) {
        for (const options of [{}, { executionProviders: ['cpu'] }]) {
          console.log((await InferenceSession.create(models.counter, options)).inputNames[0]);
        }
      }`);
    assert.equal(stdout, 'count\ncount\nother\nother\n');
  });
});
