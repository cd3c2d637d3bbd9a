/** The script of a worker in a browser. */
import type { Channel } from './peer.js';
import { webServices } from './web-services.js';
import { WorkerMethods } from './worker.js';

const channel: Channel = {
  post(message, transfer) {
    postMessage(message, { transfer });
  },
  listen(onMessage) {
    onmessage = ({ data }) => {
      onMessage(data);
    };
  },
};

new WorkerMethods(channel, (owner) =>
  webServices((path, parts) => void owner.call('writeFile', path, parts)),
);
