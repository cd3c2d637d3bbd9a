/**
 * What onnxruntime-common's InferenceSession drives: one session of an engine.
 *
 * A model's run leaves the caches cold, and until V8 has optimised the code, each iterator or
 * callback then costs about a microsecond. So the loops that every run passes count by index.
 */
import {
  env,
  type InferenceSession,
  type InferenceSessionHandler,
  type SessionHandler,
} from 'onnxruntime-common';

import type { EngineSession, Feed, Port, Setting } from './engine.js';
import { gatherFiles } from './files.js';
import type { Host } from './host.js';
import { reportKernelTimes, wantsKernelTimes } from './kernel-times.js';
import { outputsWantedOnGpu } from './locations.js';
import { globalSeverity, logWarning } from './log.js';
import { chooseProvider, forbidsFallback } from './providers.js';
import { runSettings, sessionSettings } from './settings.js';
import { feedOf, fill, fitsGpuBuffer, fitsTensor, metadataOf, tensorOf } from './tensors.js';
import { messageOf } from './text.js';

/** `terminate` is a plain field of the caller's object, so a change can only be polled for. */
const TERMINATE_POLL_MS = 20;

export class Handler implements InferenceSessionHandler {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];

  readonly #host: Host;
  readonly #session: EngineSession;
  readonly #feedable: readonly string[];
  readonly #unfetchable: readonly Port[];
  /** The outputs that can stay on the GPU, each with whether it does so unasked. */
  readonly #gpuOutputs = new Map<string, boolean>();
  readonly #polled = new Map<number, InferenceSession.RunOptions>();
  #runCount = 0;
  #inFlightCount = 0;
  #poller: ReturnType<typeof setInterval> | undefined;
  #isReleased = false;
  #onIdle: (() => void) | undefined;

  constructor(host: Host, session: EngineSession, preferredLocation: unknown) {
    const { inputs, outputs, overridable } = session.ports;
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map(metadataOf);
    this.outputMetadata = outputs.map(metadataOf);
    this.#host = host;
    this.#session = session;
    this.#feedable = [...inputs, ...overridable].map(({ name }) => name);
    this.#unfetchable = outputs.filter((port) => !fitsTensor(port));
    if (!session.sharesGpuBuffers) return;
    const wanted = outputsWantedOnGpu(preferredLocation, outputs);
    for (const port of outputs.filter(fitsGpuBuffer)) {
      this.#gpuOutputs.set(port.name, wanted.includes(port));
    }
  }

  async run(
    feeds: SessionHandler.FeedsType,
    fetches: SessionHandler.FetchesType,
    options?: InferenceSession.RunOptions,
  ): Promise<SessionHandler.ReturnType> {
    this.#checkNotReleased();
    if (options?.terminate) throw new Error('the run was terminated before it began');
    const id = this.#runCount++;
    const names = this.#namesOf(fetches);
    const settings = options ? runSettings(options) : [];
    const steps = this.#session.sharesGpuBuffers && wantsKernelTimes() ? [] : undefined;
    const running = this.#session.run({
      id,
      feeds: this.#feedsOf(feeds),
      fetches: names,
      gpuFetches: this.#gpuFetchesOf(fetches),
      settings,
      steps,
    });
    this.#inFlightCount++;
    if (options) this.#poll(id, options);
    try {
      const outputs = await running;
      if (steps) reportKernelTimes(steps);
      const results: SessionHandler.ReturnType = {};
      for (let i = 0; i < names.length; i++) {
        const name = names[i] as string;
        const output = outputs[i];
        if (!output) continue;
        const target = fetches[name];
        if (target) await fill(name, target, output);
        results[name] = target ?? tensorOf(name, output);
      }
      return results;
    } finally {
      if (options) this.#polled.delete(id);
      if (--this.#inFlightCount === 0) this.#onIdle?.();
    }
  }

  /** Runs that are in flight end as they would have. */
  async dispose(): Promise<void> {
    this.#checkNotReleased();
    this.#isReleased = true;
    if (this.#inFlightCount > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
    this.#stopPolling();
    await this.#session.release();
  }

  /** As in ONNX Runtime, a profile starts with its session or not at all. */
  startProfiling(): void {
    this.#checkNotReleased();
  }

  endProfiling(): void {
    this.#checkNotReleased();
    this.#session.endProfiling()?.catch((error: unknown) => {
      logWarning(globalSeverity(), `the profile was not written: ${messageOf(error)}`);
    });
  }

  #checkNotReleased(): void {
    if (this.#isReleased) throw new Error('the session has been released');
  }

  #feedsOf(feeds: Readonly<Record<string, unknown>>): Feed[] {
    if (!this.#host.ignoresUnknownFeeds) {
      const unknown = Object.keys(feeds).find((name) => !this.#feedable.includes(name));
      if (unknown !== undefined) {
        const known = this.inputNames.map((name) => `'${name}'`).join(', ');
        throw new Error(`the model has no input named '${unknown}'; its inputs are: ${known}`);
      }
    }
    const given: Feed[] = [];
    for (let i = 0; i < this.#feedable.length; i++) {
      const name = this.#feedable[i] as string;
      const tensor = feeds[name];
      if (tensor === undefined || tensor === null) continue;
      given.push(feedOf(name, tensor, this.#session.sharesGpuBuffers));
    }
    return given;
  }

  #namesOf(fetches: SessionHandler.FetchesType): string[] {
    for (let i = 0; i < this.#unfetchable.length; i++) {
      const { name, type } = this.#unfetchable[i] as Port;
      if (Object.hasOwn(fetches, name)) {
        throw new TypeError(
          `output '${name}' is ${type}, which no Tensor can hold; name the others as fetches`,
        );
      }
    }
    return Object.keys(fetches);
  }

  #gpuFetchesOf(fetches: SessionHandler.FetchesType): Set<string> | undefined {
    if (this.#gpuOutputs.size === 0) return undefined;
    const names = new Set<string>();
    for (const [name, stays] of this.#gpuOutputs) {
      const target = fetches[name];
      if (target ? target.location === 'gpu-buffer' : stays) names.add(name);
    }
    return names;
  }

  /** One timer serves a whole stream of runs, and ends itself after the last. */
  #poll(id: number, options: InferenceSession.RunOptions): void {
    this.#polled.set(id, options);
    this.#poller ??= setInterval(() => {
      if (this.#polled.size === 0) this.#stopPolling();
      for (const [id, { terminate }] of this.#polled) if (terminate) this.#session.cancel(id);
    }, TERMINATE_POLL_MS);
  }

  #stopPolling(): void {
    clearInterval(this.#poller);
    this.#poller = undefined;
  }
}

export async function createHandler(
  host: Host,
  model: string | Uint8Array,
  options: InferenceSession.SessionOptions,
): Promise<Handler> {
  const ownSettings = sessionSettings(options);
  const fromEnv: Setting[] = [['log_severity_level', String(globalSeverity())]];
  const severity = options.logSeverityLevel ?? globalSeverity();
  const warn = (message: string): void => {
    logWarning(severity, message);
  };

  // The model downloads while the engine does.
  const choosing = chooseProvider(host, options, warn);
  const starting = choosing.then(({ engine }) => engine);
  const [engine, choice, files] = await Promise.all([
    starting,
    choosing,
    gatherFiles(host, starting, model, options),
  ]);
  for (const refusal of choice.refusals) {
    if (forbidsFallback(ownSettings)) throw new Error(refusal);
    warn(refusal);
  }
  if (engine.kind === 'wasm' && env.wasm.numThreads) {
    fromEnv.push(['intra_op_num_threads', String(env.wasm.numThreads)]);
  }
  // Of two settings the later wins.
  const settings = [...fromEnv, ...choice.settings, ...ownSettings];
  const session = await engine.load({ ...files, provider: choice.provider, settings });
  try {
    return new Handler(host, session, options.preferredOutputLocation);
  } catch (error) {
    await session.release();
    throw error;
  }
}
