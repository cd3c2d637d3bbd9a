// Runs page.js in a new browser. Reads the trial from its argument, and prints the result as JSON.
import { setTimeout } from 'node:timers/promises';

import { launchChromium } from '../../bindings/js/scripts/chromium.js';
import { serve } from '../../bindings/js/scripts/serve.js';

/** A browser stays busy for a while after it has started. */
const SETTLING_MS = 700;

const { mounts, ...trial } = JSON.parse(process.argv[2]);
const [server, browser] = await Promise.all([serve(mounts), launchChromium()]);
try {
  // Another page of the origin first, so that starting a process for it is not timed.
  const page = await browser.newPage();
  await page.goto(`${server.origin}/page.js`);
  await setTimeout(SETTLING_MS);
  await page.goto(`${server.origin}/?${new URLSearchParams({ trial: JSON.stringify(trial) })}`);
  const { outputs, ...times } = await page.evaluate(() => globalThis.result);
  const encoded = outputs.map((bytes) => Buffer.from(bytes).toString('base64'));
  console.log(JSON.stringify({ ...times, outputs: encoded }));
} finally {
  await browser.close();
  server.close();
}
