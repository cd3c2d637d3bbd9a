import { env, InferenceSession, listSupportedBackends } from 'ferrule';

import { byId } from './dom.js';
import { download } from './download.js';
import { readFeeds, showDigits, showFilling, showShapes } from './inputs.js';
import { showOutputs } from './outputs.js';

const REPEAT_MS = 300;

// Models run in a worker, so the page stays responsive.
env.wasm.proxy = true;

let model;
let session;

const sizeText = (bytes) =>
  bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

function showTime(id, ms) {
  byId(id).textContent = ms === undefined ? '–' : `${ms.toFixed(ms < 10 ? 2 : 0)} ms`;
}

function showProgress(received, total) {
  if (total) byId('progress').value = received / total;
  else byId('progress').removeAttribute('value');
  byId('status').textContent = sizeText(received) + (total ? ` of ${sizeText(total)}` : '');
}

async function timed(work) {
  const start = performance.now();
  return [await work(), performance.now() - start];
}

/** A URL or a File; nothing while the user has yet to give one. */
function chosenSource() {
  const { value } = byId('source');
  if (value === 'digits') return '../digits/digits.onnx';
  return value === 'url' ? byId('url').value : byId('file').files[0];
}

async function fetchModel(source) {
  try {
    const [bytes, ms] = await timed(() => download(source, showProgress));
    byId('progress').value = 1;
    byId('status').textContent = `${sizeText(bytes.length)} in ${ms.toFixed(0)} ms`;
    return { source, bytes };
  } catch (cause) {
    showProgress(0, 1);
    byId('status').textContent = '';
    throw new Error(`The model could not be downloaded: ${cause.message}`, { cause });
  }
}

async function load() {
  await session?.release();
  session = undefined;
  showShapes([]);
  showTime('load-time');
  const source = chosenSource();
  if (model?.source !== source) {
    model = undefined;
    byId('progress').value = 0;
    byId('status').textContent = '';
    if (source) model = await fetchModel(source);
  }
  if (!model) return;
  const options = { executionProviders: [byId('provider').value] };
  const [created, ms] = await timed(() => InferenceSession.create(model.bytes, options));
  session = created;
  showTime('load-time', ms);
  showShapes(session.inputMetadata);
}

async function run() {
  // A URL is fetched now, not while it is typed.
  if (!session || model.source !== chosenSource()) await load();
  if (!session) throw new Error('Choose a model.');
  const feeds = await readFeeds(session.inputMetadata);
  const [outputs, firstMs] = await timed(() => session.run(feeds));
  showOutputs(outputs);
  showTime('first-time', firstMs);

  const times = [];
  for (const end = performance.now() + REPEAT_MS; performance.now() < end;) {
    times.push((await timed(() => session.run(feeds)))[1]);
  }
  showTime('later-time', times.sort((a, b) => a - b)[times.length >> 1]);
}

/** Does one thing at a time, on a clean slate, and shows what goes wrong. */
async function attempt(action) {
  if (byId('controls').disabled) return;
  const focused = document.activeElement;
  byId('controls').disabled = byId('error').hidden = true;
  showOutputs({});
  for (const id of ['first-time', 'later-time']) showTime(id);
  try {
    await action();
  } catch (error) {
    Object.assign(byId('error'), { textContent: error.message, hidden: false });
  }
  byId('controls').disabled = false;
  focused?.focus();
}

byId('source').addEventListener('change', ({ target: { value } }) => {
  for (const id of ['url', 'file']) byId(id).hidden = value !== id;
  byId('filling').value = value === 'digits' ? 'digit' : 'random';
  showFilling();
});
for (const id of ['source', 'file', 'provider']) {
  byId(id).addEventListener('change', () => attempt(load));
}
byId('filling').addEventListener('change', showFilling);
byId('digits').addEventListener('change', () => attempt(run));
byId('form').addEventListener('submit', (event) => {
  event.preventDefault();
  attempt(run);
});

for (const option of byId('provider').options) {
  const isBuilt = listSupportedBackends().some(({ name }) => name === option.value);
  if (!isBuilt) option.text += ' (unavailable)';
}
byId('threads').textContent = crossOriginIsolated
  ? 'Later runs are a median. This page is cross-origin isolated, so it can use threads.'
  : 'Later runs are a median. This page is not cross-origin isolated, so it uses one thread.';
await attempt(async () => {
  await showDigits();
  await run();
});
