import type { Engine } from './engine.js';

/** What differs between Node.js and a browser. */
export interface Host {
  /** The providers that may be asked for here. */
  readonly providers: readonly string[];
  /** The provider of a session that lists none. */
  readonly defaultProvider: string;
  /** onnxruntime-node does, and onnxruntime-web does not. */
  readonly ignoresUnknownFeeds: boolean;
  /** Starts the engine that would run one of the `providers`. */
  engineFor(provider: string, warn: (message: string) => void): Promise<Engine>;
  /** The file that a location names; undefined if it must be downloaded. */
  localPath(location: string): string | undefined;
  /** Reads a file or downloads a URL. */
  read(location: string): Promise<Uint8Array>;
}
