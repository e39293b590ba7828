"""Write a page's blocks as Markdown, in which recognised text is only ever text."""

import re
from collections.abc import Sequence
from html import escape

from engines.structure.areas import Area
from spillgate.documents.page import BBox

_INLINE = re.compile(r"[\\`*_\[\]$|~]")
_OPENS_A_BLOCK = re.compile(r"^(?:(?=[#+=-])|\d+(?=[.)](?:\s|$)))")


def block(area: Area, bbox: BBox) -> str:
    content = area.content or ""
    if area.type == "table":
        return content
    if area.type == "formula" and area.latex:
        return f"$$\n{_latex(content)}\n$$"
    if area.type == "title":
        marks = "#" if area.label == "doc_title" else "##"
        return f"{marks} {_text(' '.join(content.split()), area.latex)}"
    lines = filter(None, map(str.strip, content.splitlines()))
    parts = [_OPENS_A_BLOCK.sub(r"\g<0>\\", _text(line, area.latex)) for line in lines]
    if area.type in ("figure", "seal", "formula"):
        # The name holds the box, so that a client can cut the picture from its own upload.
        parts.insert(0, f"![{area.type}]({area.type}-{'-'.join(map(str, bbox))}.png)")
    return "\n\n".join(parts)


def _text(text: str, formulas: Sequence[str]) -> str:
    known = "|".join(re.escape(f"${one}$") for one in sorted(formulas, key=len, reverse=True))
    parts = re.split(f"({known})", text) if known else [text]
    parts[0::2] = [escape(_INLINE.sub(r"\\\g<0>", part), quote=False) for part in parts[0::2]]
    parts[1::2] = [f"${_latex(part[1:-1])}$" for part in parts[1::2]]
    return "".join(parts)


def _latex(formula: str) -> str:
    """The same formula, in a form that a reader without mathematics takes for no tag or link."""
    safe = formula.replace("<", r"\lt ").replace(">", r"\gt ").replace("](", "] (")
    return " ".join(safe.split())
