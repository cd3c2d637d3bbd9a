/** A browser's console, and its lack of a file system. */
import type { Services } from './platform.js';
import { openWebGl } from './webgl.js';
import { openWebGpu } from './webgpu/device.js';

const CONSOLE_METHODS = ['debug', 'info', 'warn', 'error', 'error'] as const;

function noFiles(): never {
  throw new Error("a browser has no files; pass the model's data in the option externalData");
}

/** `deliver` gets each file that the library writes, in parts that are its to keep. */
export function webServices(
  deliver: (path: string, parts: Uint8Array<ArrayBuffer>[]) => void,
): Services {
  const drafts = new Map<string, Uint8Array<ArrayBuffer>[]>();
  return {
    files: {
      size: noFiles,
      read: noFiles,
      resolve: noFiles,
      isPlain: () => false,
      draft(path, parts) {
        drafts.set(
          path,
          parts.map((part) => part.slice()),
        );
      },
      settle(path, keeps) {
        const parts = drafts.get(path);
        drafts.delete(path);
        if (keeps && parts) deliver(path, parts);
      },
    },
    drivers: { webgpu: openWebGpu, webgl: openWebGl },
    print(severity, line) {
      console[CONSOLE_METHODS[severity] ?? 'error'](line);
    },
  };
}
