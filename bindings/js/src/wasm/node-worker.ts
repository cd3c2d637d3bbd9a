/** The script of a worker thread in Node.js. */
import { parentPort as port } from 'node:worker_threads';

import { nodeServices } from './node-services.js';
import type { Channel } from './peer.js';
import { WorkerMethods } from './worker.js';

const channel: Channel = {
  post: (message, transfer) => port?.postMessage(message, transfer),
  listen: (onMessage) => port?.on('message', onMessage),
};

new WorkerMethods(channel, () => nodeServices);
