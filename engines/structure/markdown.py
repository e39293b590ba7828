"""Write a page's blocks as Markdown, in which recognised text is only ever text."""

import re
from collections.abc import Sequence

from engines.structure.areas import Area
from spillgate.documents import escaping
from spillgate.documents.page import BBox


def block(area: Area, bbox: BBox) -> str:
    content = area.content or ""
    if area.type == "table":
        return content
    if area.type == "formula" and area.latex:
        return escaping.displayed(content)
    if area.type == "title":
        marks = "#" if area.label == "doc_title" else "##"
        return f"{marks} {_text(' '.join(content.split()), area.latex)}"
    lines = filter(None, map(str.strip, content.splitlines()))
    parts = [escaping.at_line_start(_text(line, area.latex)) for line in lines]
    if area.type == "figure" and parts:
        parts = ["  \n".join(parts)]  # its labels are one paragraph
    if area.type in ("figure", "seal", "formula"):
        # The name holds the box, so that a client can cut the picture from its own upload.
        parts.insert(0, f"![{area.type}]({area.type}-{'-'.join(map(str, bbox))}.png)")
    return "\n\n".join(parts)


def _text(text: str, formulas: Sequence[str]) -> str:
    known = "|".join(re.escape(f"${one}$") for one in sorted(formulas, key=len, reverse=True))
    parts = re.split(f"({known})", text) if known else [text]
    parts[0::2] = [escaping.inline(part) for part in parts[0::2]]
    parts[1::2] = [f"${escaping.latex(part[1:-1])}$" for part in parts[1::2]]
    return "".join(parts)
