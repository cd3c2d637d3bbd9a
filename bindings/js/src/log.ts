import { env } from 'onnxruntime-common';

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
  const escape = (control: string): string =>
    `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`;
  console.warn(`[W ferrule] ${message.replace(/\p{Cc}/gu, escape)}`);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
