// Serves bridge.py from a page in Chromium. The arguments are a module, and the bundle of page.js.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

import { launchChromium } from '../../bindings/js/scripts/chromium.js';
import { serve } from '../../bindings/js/scripts/serve.js';

let request;
const send = (type, contents) => (response) =>
  response.setHeader('Content-Type', type).end(contents());
const routes = {
  '/': send('text/html', () => '<!doctype html><link rel="icon" href="data:,">'),
  '/module': send('application/wasm', () => readFileSync(process.argv[2])),
  '/page.js': send('text/javascript', () => readFileSync(process.argv[3])),
  '/model': send('application/octet-stream', () => readFileSync(JSON.parse(request).path)),
};

const [server, browser] = await Promise.all([serve({}, { routes }), launchChromium()]);
try {
  const page = await browser.newPage();
  await page.goto(server.origin);
  for await (request of createInterface({ input: process.stdin })) {
    console.log(
      await page.evaluate(async (line) => (await import('/page.js')).answer(line), request),
    );
  }
} finally {
  await browser.close();
  server.close();
}
