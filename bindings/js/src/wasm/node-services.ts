/** Node's file system and standard error. */
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join, sep } from 'node:path';

import type { Files, Services } from './platform.js';

const STANDARD_ERROR = 2;

/** By the path that was asked for: the temporary file, and the file that it is to replace. */
const drafts = new Map<string, [temporary: string, target: string]>();

function withFile(path: string, flags: string, use: (descriptor: number) => void): void {
  const descriptor = fs.openSync(path, flags);
  try {
    use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

const files: Files = {
  size: (path) => fs.statSync(path).size,

  read(path, target) {
    withFile(path, 'r', (descriptor) => {
      for (let done = 0, count; done < target.length; done += count) {
        count = fs.readSync(descriptor, target, done, target.length - done, done);
        if (count === 0) throw new Error('it shrank while it was read');
      }
    });
  },

  resolve: (path) => fs.realpathSync(path).replaceAll(sep, '/'),

  isPlain: (path) => fs.existsSync(path) && fs.statSync(path).isFile(),

  draft(path, parts) {
    const write = (descriptor: number): void => {
      for (const part of parts) fs.writeFileSync(descriptor, part);
    };
    // A link stays a link, and a pipe or a device is written to, not replaced.
    const exists = fs.existsSync(path);
    if (exists && !this.isPlain(path)) {
      withFile(path, 'w', write);
      return;
    }
    const target = exists ? fs.realpathSync(path) : path;
    const temporary = join(dirname(target), `.ferrule-${randomUUID()}.tmp`);
    try {
      withFile(temporary, 'wx', write);
      if (exists) fs.chmodSync(temporary, fs.statSync(target).mode);
    } catch (error) {
      fs.rmSync(temporary, { force: true });
      throw error;
    }
    drafts.set(path, [temporary, target]);
  },

  settle(path, keeps) {
    const draft = drafts.get(path);
    if (!draft) return;
    drafts.delete(path);
    try {
      if (keeps) fs.renameSync(...draft);
    } finally {
      fs.rmSync(draft[0], { force: true });
    }
  },
};

export const nodeServices: Services = {
  files,
  // Not the console, which a worker can write to only by way of its event loop.
  print(_severity, line) {
    try {
      fs.writeSync(STANDARD_ERROR, `${line}\n`);
    } catch {
      // A full or closed pipe must not stop a run.
    }
  },
};
