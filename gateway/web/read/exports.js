// The pages read so far, as `/v1/ocr` gives them in each of its formats.

const TYPES = { txt: "text/plain", md: "text/markdown", json: "application/json" };
const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

// Text as Markdown that shows it and does nothing else, as spillgate/documents/escaping.py has it.
const escaped = (text) =>
  text
    .split(/\r\n?|\n/)
    .map((line) =>
      line
        .replace(/^[ \t]+|[ \t]+$/g, "")
        .replace(/[\\`*_[\]$|~&<>]/g, (found) => ENTITIES[found] ?? `\\${found}`)
        .replace(/^(?:(?=[#+=-]|:-)|[0-9]+(?=[.)](?:[ \t]|$)))/, "$&\\"),
    )
    .join("\n");

export function exported(pages, format) {
  if (format === "json") {
    const text = pages.map((page) => page.text).filter(Boolean).join("\n\n");
    return JSON.stringify({ text, pages: pages.map(({ image, ...page }) => page) }) + "\n";
  }
  const textOf = (page) => {
    if (page.error) return `[page ${page.page} was not read: ${page.error.code}]`;
    return format === "md" ? (page.markdown ?? escaped(page.text ?? "")) : page.text;
  };
  const text = pages.map(textOf).filter(Boolean).join("\n\n");
  return text && `${text}\n`;
}

export const exportedFile = (pages, format) =>
  new Blob([exported(pages, format)], { type: `${TYPES[format]};charset=utf-8` });
