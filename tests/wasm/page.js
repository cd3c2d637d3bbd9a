// The page of page-driver.js, where the module has a browser's GPU providers.
import { webServices } from '../../bindings/js/src/wasm/web-services.js';
import { answerer } from './commands.js';

let lastFile;
const services = webServices((_, parts) => (lastFile = new Blob(parts)));
const module = await WebAssembly.compileStreaming(fetch('/module'));

export const answer = answerer({
  blueprint: { module, hasThreads: false, defaultThreadCount: 1 },
  services: { ...services, lastFile: () => lastFile.text() },
  modelAt: async () => new Uint8Array(await (await fetch('/model')).arrayBuffer()),
});
