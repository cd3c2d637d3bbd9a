/** The bytes of a URL or a File. `report` gets the count so far, and the total if that is known. */
export async function download(source, report) {
  const response = source instanceof Blob ? new Response(source) : await fetch(source);
  if (!response.ok) throw new Error(`HTTP ${response.status} ${response.statusText}`);
  // The length of a compressed response is not that of its contents.
  const length = response.headers.has('Content-Encoding')
    ? 0
    : response.headers.get('Content-Length');
  const total = source.size ?? Number(length);

  const chunks = [];
  let received = 0;
  const reader = response.body.getReader();
  for (let next; !(next = await reader.read()).done;) {
    chunks.push(next.value);
    report((received += next.value.length), total);
  }
  const bytes = new Uint8Array(received);
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}
