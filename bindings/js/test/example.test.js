import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { describe } from 'node:test';

import { it, openPage, serveDuring } from './browser.js';
import { root } from './helpers.js';
import { model, node, port } from './models.js';

const MARKUP = '<img src=x onerror=alert(1)>';

/** The mean of each channel of a picture. */
const means = model({
  nodes: [node('GlobalAveragePool', ['x'], ['pooled']), node('Flatten', ['pooled'], [MARKUP])],
  inputs: [port('x', 'float32', ['batch', 3, 'height', 'width'])],
  outputs: [port(MARKUP, 'float32')],
});

async function openExample(t) {
  const server = spawn(process.execPath, [join(root, 'examples/web/serve.js'), 0]);
  t.after(() => server.kill());
  const [greeting] = await once(server.stdout, 'data');
  const { page, uncaught } = await openPage(t, String(greeting).match(/http\S+/)[0]);
  t.after(() => assert.deepEqual(uncaught, []));
  await page.waitForSelector('.score');
  return page;
}

async function textWhenIdle(page, selector) {
  await page.waitForSelector('#run:enabled');
  return page.locator(selector).first().textContent();
}

describe('the example page', () => {
  it('reads a digit, and shows the times', async (t) => {
    const page = await openExample(t);
    assert.equal(await textWhenIdle(page, '.score strong'), '0');
    await page.locator('#digits label').nth(7).click();
    assert.equal(await textWhenIdle(page, '.score strong'), '7');
    for (const time of await page.locator('dd').allTextContents())
      assert.match(time, /^[\d.]+ ms$/);

    await page.selectOption('#provider', 'webgpu');
    await page.click('#run');
    assert.equal(await textWhenIdle(page, '.score strong'), '7');

    await page.selectOption('#provider', 'webgl');
    assert.equal(await textWhenIdle(page, '#error'), '');
    await page.locator('#digits label').nth(3).click();
    assert.equal(await textWhenIdle(page, '.score strong'), '3');
    await page.locator('#digits label').nth(7).click();
    await page.waitForSelector('#run:enabled');
    await page.selectOption('#provider', 'wasm');
    await page.click('#run');
    assert.equal(await textWhenIdle(page, '.score strong'), '7');
  });

  it("shows a download's progress, and runs that model on a picture", async (t) => {
    let finish;
    const half = means.length >> 1;
    const inHalves = (response) => {
      response.setHeader('Content-Length', means.length).write(means.slice(0, half));
      finish = () => response.end(means.slice(half));
    };
    const headers = { 'Access-Control-Allow-Origin': '*', 'Content-Type': 'application/onnx' };
    const { origin } = await serveDuring(t, {}, { headers, routes: { '/means.onnx': inHalves } });
    const page = await openExample(t);
    await page.selectOption('#source', 'url');
    await page.fill('#url', `${origin}/absent.onnx`);
    await page.click('#run');
    assert.match(await textWhenIdle(page, '#error'), /could not be downloaded: HTTP 404/);

    await page.selectOption('#filling', 'picture');
    // The button is blue.
    const buffer = await page.locator('#run').screenshot();
    await page.setInputFiles('#picture', { name: 'blue.png', mimeType: 'image/png', buffer });
    await page.fill('#url', `${origin}/means.onnx`);
    await page.click('#run');
    await page.waitForFunction(
      (share) => document.getElementById('progress').value === share,
      half / means.length,
    );
    finish();
    assert.equal(await textWhenIdle(page, '.score strong'), '2');
    assert.equal(await page.textContent('h3'), `${MARKUP}: float32[1, 3]`);
  });

  it('says what is wrong with a file', async (t) => {
    const page = await openExample(t);
    await page.selectOption('#source', 'file');
    await page.setInputFiles('#file', join(root, 'examples/web/index.html'));
    assert.match(await textWhenIdle(page, '#error:visible'), /HTML/);
  });
});
