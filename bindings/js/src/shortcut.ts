/**
 * Sends the usual call, `run(feeds)`, straight to the handler. That spares it the layer that tells
 * the overloads apart, and the polling of an options object that the caller never saw: together a
 * tenth of a call's cost. Every other call goes the way of onnxruntime-common, as does one that is
 * to be refused or traced.
 */
import { env, InferenceSession, type SessionHandler } from 'onnxruntime-common';

import type { Handler } from './handler.js';

type Run = (this: InferenceSession, ...args: unknown[]) => Promise<SessionHandler.ReturnType>;

export const { prototype } = InferenceSession as unknown as { prototype: { run: Run } };
const commonRun = prototype.run;

function hasAll(feeds: unknown, names: readonly string[]): feeds is SessionHandler.FeedsType {
  if (typeof feeds !== 'object' || feeds === null || feeds.constructor !== Object) return false;
  for (let i = 0; i < names.length; i++) {
    if ((feeds as Record<string, unknown>)[names[i] as string] === undefined) return false;
  }
  return true;
}

/** Whether the program watches the calls, by `env.trace` or with a `run` of its own. */
function isObserved(): boolean {
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- onnxruntime-common still obeys it
  return (env.trace ?? env.wasm.trace) === true || prototype.run !== commonRun;
}

export function addShortcut(session: InferenceSession, handler: Handler): InferenceSession {
  const everyOutput = Object.fromEntries(handler.outputNames.map((name) => [name, null]));
  const run: Run = (...args) => {
    const feeds = args[0];
    return args.length === 1 && hasAll(feeds, handler.inputNames) && !isObserved()
      ? handler.run(feeds, everyOutput)
      : prototype.run.apply(session, args);
  };
  return Object.defineProperty(session, 'run', { value: run, writable: true, configurable: true });
}
