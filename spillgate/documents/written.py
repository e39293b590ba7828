"""Parts from Markdown that a model wrote. Its links, images and HTML come out as mere text."""

import html
import re
from collections.abc import Iterator
from typing import Any

from spillgate.documents import markers, tables
from spillgate.documents.page import Span
from spillgate.documents.parts import Part
from spillgate.documents.rows import Row

_BLOCK = re.compile(
    r"^```[^`\n]*\n(?P<code>.*?)(?:^```[ \t]*$|\Z)"
    r"|(?P<table><table\b.*?(?:</table>|\Z))"
    r"|(?P<pipes>(?:^\|[^\n]*\|[ \t]*(?:\n|\Z)){2,})"
    r"|^[ \t]*(?:\\\[(?P<formula>(?:(?!\\[\[\]]).)+)\\\]|\$\$(?P<dollars>[^$]+)\$\$)[ \t]*$"
    r"|^(?P<marks>#{1,6}) +(?P<heading>[^\n]+)",
    re.DOTALL | re.MULTILINE,
)
_FORMULA = r"\\\((?P<latex>.{1,999}?)\\\)|\$(?P<latex_>[^\s$](?:[^$]*[^\s$\\])?)\$(?!\d)"
_INLINE = re.compile(
    rf"{_FORMULA}|\\\[(?P<latex__> .{{1,999}}? )\\\]"
    r"|`(?P<mono>[^`]+)`|\*\*(?P<bold>[^\s*](?:[^*]*[^\s*])?)\*\*"
    r"|(?<![\w*])\*(?P<italic>[^\s*](?:[^*]*[^\s*])?)\*(?!\w)"
    r"|<sup>(?P<super>[^<]+)</sup>|<sub>(?P<sub>[^<]+)</sub>"
    r"|\\(?P<plain>[!-/:-@\[-`{-~])|(?P<entity>&#?\w{1,8};)|</?(?:center|b|i|u)>"
)


def parts_of(markdown: str) -> Iterator[Part]:
    start = 0
    for found in _BLOCK.finditer(markdown):
        yield from _prose(markdown[start : found.start()])
        start = found.end()
        if found["code"] is not None:
            yield Part("code", [_row(found["code"].rstrip())])
        elif formula := found["formula"] or found["dollars"]:
            yield Part("formula", [_row(formula.strip())])
        elif found["heading"]:
            row = _row(*styled(found["heading"].strip()))
            row.size = 4.0 ** -len(found["marks"])
            yield Part("heading", [row])
        elif table := tables.parse(found["table"]) if found["table"] else _pipes(found["pipes"]):
            yield Part("table", [_row("")], table=table)
    yield from _prose(markdown[start:])


def _pipes(source: str) -> tables.Table:
    rows = (line.strip()[1:-1] for line in source.splitlines() if line.strip("|:- \t"))
    return [
        [tables.Cell(_unmarked(cell.strip())) for cell in re.split(r"(?<!\\)\|", row)]
        for row in rows
    ]


def _unmarked(cell: str) -> str:
    return _INLINE.sub(lambda m: m[0] if "latex" in (m.lastgroup or "") else styled(m[0])[0], cell)


def _prose(markdown: str) -> Iterator[Part]:
    for paragraph in re.split(r"\n\s*\n", markdown):
        parts: list[Part] = []
        for line in paragraph.replace("<br>", "\n").split("\n"):
            row = _row(*styled(line.strip()))
            if not row.text.strip():
                continue
            row.left = len(line) - len(line.lstrip())
            if markers.item(row.text) or not parts:
                parts.append(Part("item" if markers.item(row.text) else "text", []))
            parts[-1].rows.append(row)
        yield from parts


def _row(text: str, spans: list[Span] | None = None) -> Row:
    return Row(text, 0, 0, 0, 0, 1, spans or [])


def styled(markdown: str, only_formulas: bool = False) -> tuple[str, list[Span]]:
    text, spans, start = "", [], 0
    for found in re.finditer(_FORMULA if only_formulas else _INLINE, markdown):
        text += markdown[start : found.start()]
        start, style = found.end(), (found.lastgroup or "").rstrip("_")
        inner = found[found.lastgroup] if found.lastgroup else ""
        span: Any = {"start": len(text)}
        if style == "latex":
            span["latex"] = inner = inner.strip()
        elif style in ("super", "sub"):
            span["script"] = style
        elif style in ("bold", "italic", "mono"):
            span[style] = True
        text += html.unescape(inner) if style == "entity" else inner
        if len(span) > 1:
            spans.append(span | {"end": len(text)})
    return text + markdown[start:], spans
