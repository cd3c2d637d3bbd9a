import type { InferenceSession } from 'onnxruntime-common';

export * from 'onnxruntime-common';
export * as default from 'onnxruntime-common';

/** The providers that this build has. One that is not `bundled` needs its maker's libraries. */
export declare function listSupportedBackends(): { name: string; bundled: boolean }[];

declare module 'onnxruntime-common' {
  interface InferenceSessionFactory {
    /** Loads the model at a URL, which in Node.js may be a `file:` one. */
    create(url: URL, options?: InferenceSession.SessionOptions): Promise<InferenceSession>;
  }
}
