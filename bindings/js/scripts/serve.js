// A file server on the loopback address, for the example page, the tests and the benchmark.
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';

const TYPES = {
  '.css': 'text/css',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.json': 'application/json',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};

/** A page with these may share memory with its workers. */
export const ISOLATION = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

function fileFor(mounts, path) {
  const prefix = Object.keys(mounts).find((start) => path.startsWith(start));
  if (prefix === undefined || path.split(/[/\\]/).includes('..')) throw new Error('not served');
  return join(mounts[prefix], path.slice(prefix.length), path.endsWith('/') ? 'index.html' : '');
}

/**
 * `mounts` maps the starts of paths to folders, and the first that fits is used. A function in
 * `routes` answers for its path. `requests` lists the paths that were asked for.
 */
export async function serve(mounts, { headers = ISOLATION, routes = {}, port = 0 } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    try {
      const path = decodeURIComponent(request.url.replace(/\?.*/, ''));
      requests.push(path);
      for (const header of Object.entries(headers)) response.setHeader(...header);
      if (Object.hasOwn(routes, path)) return routes[path](response);
      const file = fileFor(mounts, path);
      const facts = await stat(file);
      if (!facts.isFile()) throw new Error('not a file');
      response.setHeader('Content-Type', TYPES[extname(file)] ?? 'application/octet-stream');
      response.setHeader('Content-Length', facts.size);
      await pipeline(createReadStream(file, { highWaterMark: 2 ** 20 }), response);
    } catch {
      if (!response.headersSent) response.writeHead(404).end();
    }
  });
  await new Promise((resolve, reject) => {
    server.on('error', reject).listen(port, '127.0.0.1', resolve);
  });
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    requests,
    close: () => server.close().closeAllConnections(),
  };
}
