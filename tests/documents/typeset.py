"""Pages as a text layer gives them, with type 10 pixels high and 5 wide."""

import re

from spillgate.documents.whole import write

FULL = "The committee met on a wet day in March and talked at length about the"
STYLES = {"b": {"bold": True}, "i": {"italic": True}, "m": {"mono": True}}
STYLES |= {"up": {"script": "super"}, "down": {"script": "sub"}}
STYLES |= {"a": {"link": "https://example.org/a b"}, "js": {"link": "javascript:x()"}}


def line(marked, top, left=50, size=10):
    """`{b:these words}` are in the style that STYLES has for `b`."""
    text, spans = "", []
    for plain, style, inner in re.findall(r"([^{]*)(?:\{(\w+):([^}]*)\})?", marked):
        text += plain + inner
        if style:
            spans.append({"start": len(text) - len(inner), "end": len(text), **STYLES[style]})
    return boxed(text, left, top, size), {"size": size, "spans": spans}


def boxed(text, left, top, size=10):
    right, bottom = left + sum(size / (2 if c < "\u3000" else 1) for c in text), top + 1.2 * size
    polygon = [[left, top], [right, top], [right, bottom], [left, bottom]]
    return {"text": text, "bbox": [left, top, right, bottom], "polygon": polygon, "confidence": 1}


def column(*texts, top=200, left=50):
    """Leading spaces indent a line, and an empty text leaves a blank one."""
    return [
        line(text.lstrip(), top + 12 * n, left + 5 * (len(text) - len(text.lstrip())))
        for n, text in enumerate(texts)
        if text
    ]


def page(*lines, outline=(), **more):
    typography = {"lines": [style for _, style in lines], "blocks": [], "outline": list(outline)}
    found = {"width": 850, "height": 1000, "lines": [one for one, _ in lines]}
    return found | {"text": "", "typography": typography} | more


def document(*pages, kind="markdown", folder=""):
    numbered = [{"page": n} | one for n, one in enumerate(pages, 1)]
    return write(numbered, kind, folder).removesuffix("\n")
