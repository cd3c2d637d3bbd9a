/** env.webgpu.profiling. */
import { type Env, env } from 'onnxruntime-common';

import type { Step } from './engine.js';
import { typeNameOf } from './tensors.js';
import { printable } from './text.js';

/** onnxruntime-common leaves `profiling` unset, though its typings do not say so. */
interface Flags {
  readonly profiling?: Env.WebGpuFlags['profiling'];
  readonly profilingMode?: string;
}

const flags: Flags = env.webgpu;

export const wantsKernelTimes = (): boolean =>
  (flags.profiling?.mode ?? flags.profilingMode) === 'default';

function print({ kernelType, kernelName, startTime, endTime }: Env.WebGpuProfilingData): void {
  console.log(printable(`[profiling] ${kernelType} '${kernelName}': ${endTime - startTime} ns`));
}

/** Times count from the start of the run's first step. */
export function reportKernelTimes(steps: readonly Step[]): void {
  const origin = steps[0]?.startNs ?? 0;
  const metadataOf = (tensors: Step['inputs']): Env.WebGpuProfilingDataV1TensorMetadata[] =>
    tensors.map(({ dtype, dims }) => ({ dataType: typeNameOf(dtype), dims }));
  for (const step of steps.filter(({ provider }) => provider === 'webgpu')) {
    (flags.profiling?.ondata ?? print)({
      version: 1,
      inputsMetadata: metadataOf(step.inputs),
      outputsMetadata: metadataOf(step.outputs),
      kernelId: step.index,
      kernelType: step.operator,
      kernelName: step.name,
      programName: step.operator,
      startTime: step.startNs - origin,
      endTime: step.endNs - origin,
    });
  }
}
