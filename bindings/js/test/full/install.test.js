// The ways of installing that compile the library.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { pathToFileURL } from 'node:url';

import { execute, root, temporaryFolder, withoutWasm } from '../helpers.js';
import { arithmetic } from '../models.js';
import { NATIVE_KERNELS, npm, pack, runNode, sumProgram, writeFiles } from '../projects.js';

function emptyProject(t) {
  const project = temporaryFolder(t);
  writeFiles(project, { 'package.json': {}, 'model.onnx': arithmetic });
  return project;
}

async function assertRuns(project, program, kernels) {
  const { stdout, stderr } = await runNode(project, '--eval', program);
  assert.equal(stdout, '2,4\n');
  assert.match(stderr, kernels);
}

it('installs from a git URL, which gives the last commit', async (t) => {
  const project = emptyProject(t);
  const commit = (await execute('git', ['rev-parse', 'HEAD'], { cwd: root })).stdout.trim();
  await npm(project, ['install', `git+${pathToFileURL(root)}#${commit}`]);
  const program = sumProgram('ferrule');
  await assertRuns(project, program, NATIVE_KERNELS);
  await t.test('with WebAssembly', { skip: withoutWasm }, () =>
    assertRuns(project, program.replace("'cpu'", "'wasm'"), /kernels: (simd128|relaxed)/),
  );
});

it("builds the addon from a tarball's sources when its own does not load", async (t) => {
  const project = emptyProject(t);
  await npm(project, ['install', '--ignore-scripts', await pack(project)]);
  const addon = `node_modules/ferrule/dist/ferrule-${process.platform}-${process.arch}.node`;
  writeFileSync(join(project, addon), 'for another machine');
  await npm(project, ['rebuild', 'ferrule']);
  await assertRuns(project, sumProgram('ferrule'), NATIVE_KERNELS);
});
