import { env } from 'onnxruntime-common';

import { printable } from './text.js';

/** In the order of fr_severity. */
const LEVELS = ['verbose', 'info', 'warning', 'error', 'fatal'];
const INFO = LEVELS.indexOf('info');
const WARNING = LEVELS.indexOf('warning');

/** The least severity to log for a session that sets none of its own. */
export function globalSeverity(): number {
  const severity = LEVELS.indexOf(env.logLevel ?? 'warning');
  return env.debug ? Math.min(severity, INFO) : severity;
}

export function logWarning(leastSeverity: number, message: string): void {
  if (leastSeverity > WARNING) return;
  console.warn(`[W ferrule] ${printable(message)}`);
}
