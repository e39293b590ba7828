// A document's pages, as the server streams them.

import { request } from "../api.js";

/** `pages` yields each page in order, with its `image` as a Blob. */
export async function readDocument(file, { level, range, lang, signal }) {
  const query = new URLSearchParams({ images: true, level, ...(range && { pages: range }) });
  if (lang) query.set("lang", lang);
  const response = await request(`v1/ocr?${query}`, {
    method: "POST",
    headers: { Accept: "application/x-ndjson", "Content-Type": "application/octet-stream" },
    body: file,
    signal,
  });
  const count = Number(response.headers.get("X-Pages"));
  return { count, model: response.headers.get("X-Model"), pages: pagesOf(response, count, signal) };
}

async function* pagesOf(response, count, signal) {
  let seen = 0;
  for await (const line of linesOf(response.body)) {
    signal.throwIfAborted();
    const page = JSON.parse(line);
    seen += 1;
    yield { ...page, image: page.image && blobOf(page.image) };
  }
  signal.throwIfAborted();
  if (seen < count) throw new Error("The connection was lost before the last page.");
}

async function* linesOf(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    // A cut connection ends the lines early, which the caller notices by its count.
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) return;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield* lines;
  }
}

// A browser can move a Blob to disk, where hundreds of data URLs would stay in the heap.
function blobOf(dataUrl) {
  const text = atob(dataUrl.slice(dataUrl.indexOf(",") + 1));
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Blob([bytes], { type: "image/jpeg" });
}
