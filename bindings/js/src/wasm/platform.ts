/** What differs between Node.js and a browser. */
import type { Drivers } from './devices.js';
import type { Channel } from './peer.js';

/** A failure is thrown; a `code` of ENOENT says that there is no such file. */
export interface Files {
  size(path: string): number;
  read(path: string, target: Uint8Array): void;
  resolve(path: string): string;
  isPlain(path: string): boolean;
  /** The parts are views of the module's memory, good for this call only. */
  draft(path: string, parts: Uint8Array[]): void;
  /** Puts a draft in its place, or drops it. */
  settle(path: string, keeps: boolean): void;
}

/** What any thread needs. */
export interface Services {
  readonly files: Files;
  readonly drivers?: Drivers;
  print(severity: number, line: string): void;
}

/** What the thread that imports the package needs besides. */
export interface Platform extends Services {
  readonly readsFiles: boolean;
  readonly coreCount: number;
  /** Whether memory can be shared with a worker. */
  readonly hasThreads: boolean;
  /** `folder` holds the package's files, if they are not where they were installed. */
  startWorker(folder: URL | undefined): Channel;
  /** A location that the user gave. */
  locate(location: string): URL;
  fetch(url: URL, signal: AbortSignal): Promise<Response | Uint8Array<ArrayBuffer>>;
}
