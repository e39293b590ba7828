// The Read view. Cancelling closes the connection, and the gateway then cancels the pages' jobs.

import { partsOf, say } from "../dom.js";
import { acceptFiles, copy, download, stem } from "../files.js";
import { counted, duration } from "../format.js";
import { exported, exportedFile } from "./exports.js";
import { Pager } from "./pager.js";
import { Sheet } from "./sheet.js";
import { readDocument } from "./stream.js";

export function startRead(view) {
  const parts = partsOf(view);
  const sheet = new Sheet(parts.sheet);
  const pager = new Pager(parts.pager, (page) => sheet.show(page));
  let reading = null;

  async function read(file) {
    reading?.stopper.abort();
    const stopper = new AbortController();
    const mine = (reading = { file, stopper, pages: [], count: 0, state: "reading", error: "" });
    const started = performance.now();
    pager.clear();
    sheet.clear();
    render();
    try {
      const [range, lang] = [parts.range, parts.lang].map((field) => field.value.trim());
      const wish = { level: parts.level.value, range, lang };
      const { count, model, pages } = await readDocument(file, { ...wish, signal: stopper.signal });
      Object.assign(mine, { count, model });
      render();
      for await (const page of pages) {
        if (mine !== reading) return;
        mine.pages.push(page);
        pager.add(page);
        render();
      }
      Object.assign(mine, { state: "done", seconds: (performance.now() - started) / 1000 });
    } catch (error) {
      if (stopper.signal.aborted) mine.state = "cancelled";
      else Object.assign(mine, { state: "failed", error: error.message });
      stopper.abort();
    }
    render();
  }

  function render() {
    const { pages, count, state, error } = reading;
    const busy = state === "reading";
    parts.welcome.hidden = busy || pages.length > 0;
    parts.job.hidden = parts.again.hidden = false;
    parts.progress.hidden = parts.cancel.hidden = !busy;
    parts.exports.hidden = !pages.length;
    parts.progress.max = count || 1;
    if (count > 1) parts.progress.value = pages.length;
    else parts.progress.removeAttribute("value");
    say(parts.error, error);
    say(parts.status, describe(reading));
  }

  acceptFiles(view, read);
  parts.level.onchange = parts.form.onsubmit = (event) => {
    event.preventDefault();
    if (reading) read(reading.file);
  };
  parts.cancel.onclick = () => {
    reading.stopper.abort();
    parts.again.focus();
  };
  parts.download.onclick = () => {
    const format = parts.format.value;
    download(exportedFile(reading.pages, format), `${stem(reading.file.name)}.${format}`);
  };
  parts.copy.onclick = async () => {
    try {
      await copy(exported(reading.pages, parts.format.value));
      say(parts.copy, "Copied");
      setTimeout(say, 1500, parts.copy, "Copy");
    } catch (error) {
      say(parts.error, `The text was not copied: ${error.message}`);
    }
  };
}

function describe({ file, pages, count, model, state, seconds }) {
  const soFar = `${pages.length} of ${counted(count, "page")}`;
  const failed = pages.filter((page) => page.error).length;
  const warned = pages.filter((page) => page.warnings.length).length;
  const progress = {
    reading: () => (count ? `Reading with ${model}: ${soFar}` : "Reading…"),
    done: () => `${counted(count - failed, "page")} read by ${model} in ${duration(seconds)}`,
    cancelled: () => (count ? `Cancelled after ${soFar}` : "Cancelled"),
    failed: () => (count ? `Stopped after ${soFar}` : "Not read"),
  }[state]();
  const notes = [failed && `${failed} failed`, warned && `${warned} with warnings`];
  return [file.name, progress, ...notes].filter(Boolean).join(" · ");
}
