// Serves the example on this machine, with the headers that allow threads: node serve.js [PORT]
import { fileURLToPath } from 'node:url';

import { serve } from '../../bindings/js/scripts/serve.js';

const folder = (path) => fileURLToPath(new URL(path, import.meta.url));
const mounts = {
  '/dist/': folder('../../dist'),
  '/digits/': folder('../digits'),
  '/': folder('.'),
};
const { origin } = await serve(mounts, { port: Number(process.argv[2] ?? 8080) });
console.log(`Open ${origin}/`);
