// Starts the machine's own Chromium, for the tests and the benchmark.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** Undefined if there is none. */
export const chromiumPath =
  process.env.CHROMIUM ??
  process.env.PATH.split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find(existsSync);

export function launchChromium(...flags) {
  if (!chromiumPath) throw new Error('Chromium is not on the path; install it, or set CHROMIUM');
  return chromium.launch({
    executablePath: chromiumPath,
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-quic',
      '--enable-unsafe-webgpu', // which allows a software adapter
      ...flags,
    ],
  });
}
