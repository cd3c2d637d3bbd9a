// Pages in real Chromium, served from this process.
import { join } from 'node:path';
import * as runner from 'node:test';

import { chromiumPath, launchChromium } from '../scripts/chromium.js';
import { serve } from '../scripts/serve.js';
import { root, withoutWasm } from './helpers.js';

const skip = withoutWasm || (!chromiumPath && 'Chromium is not installed');
const BLANK = '<!doctype html><link rel="icon" href="data:,">';

let launching;
runner.after(async () => (await launching)?.close());

export const it = (name, body, timeout = 120_000) => runner.it(name, { skip, timeout }, body);

/** A route that answers with these contents. */
export const reply =
  (contents, type = 'application/octet-stream') =>
  (response) =>
    response.setHeader('Content-Type', type).end(contents);

export async function serveDuring(t, mounts, options) {
  const server = await serve(mounts, options);
  t.after(server.close);
  return server;
}

/** Gathers what the page logs or leaves uncaught. It can reach nothing but this machine. */
export async function openPage(t, url) {
  const browser = await (launching ??= launchChromium(
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ));
  const page = await browser.newPage();
  t.after(() => page.close());
  const [log, uncaught, requests] = [[], [], []];
  page.on('console', (message) => log.push(message.text()));
  page.on('pageerror', (error) => uncaught.push(error.message));
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(url);
  return { page, log, uncaught, requests };
}

/**
 * A blank page with the globals `ort` and `models`; `sum(session)`, which runs the model
 * `arithmetic`; and `failure(promise)`, which gives the message of an Error.
 */
export async function openBlank(t, { script = '/dist/ferrule.min.mjs', mounts, ...options } = {}) {
  const folders = { '/dist/': join(root, 'dist'), '/test/': join(root, 'bindings/js/test') };
  const routes = { '/': reply(BLANK, 'text/html'), ...options.routes };
  const server = await serveDuring(t, { ...folders, ...mounts }, { ...options, routes });
  const opened = await openPage(t, server.origin);
  await opened.page.evaluate(async (script) => {
    const [ort, models] = await Promise.all([import(script), import('/test/models.js')]);
    const a = new ort.Tensor('float32', [1, 2], [1, 2]);
    Object.assign(globalThis, {
      ort,
      models,
      sum: async (session) => [...(await session.run({ a, b: a })).sum.data],
      failure: (promise) =>
        promise.then(
          () => 'no failure',
          (error) => error instanceof Error && error.message,
        ),
    });
  }, script);
  return { ...opened, server };
}
