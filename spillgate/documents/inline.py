"""A part's text and spans as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from spillgate.documents import escaping
from spillgate.documents.page import Span

_CITATION = re.compile(r"\\\[(\d[\d,;–\- ]*)\\\](?![(:])")


class _Piece(NamedTuple):
    text: str
    link: str = ""
    emphasis: int = 0  # as many as its asterisks
    form: str = ""  # "mono", "super", "sub", "latex" or "note"


def markdown(text: str, spans: Sequence[Span], notes: Mapping[int, str], bare: bool = False) -> str:
    """Its line breaks are kept. A heading is `bare`: it stands out without emphasis."""
    if not spans:
        return _plain(text)
    pieces = list(_pieces(text, spans, notes, bare))
    for n in range(1, len(pieces) - 1):  # a space between two words in one style is in that style
        before, piece, after = pieces[n - 1 : n + 2]
        if piece.text == " " and not piece.form:
            link = before.link if before.link == after.link else ""
            emphasis = before.emphasis if before.emphasis == after.emphasis else 0
            same = before[1:] == after[1:] and before.form == "mono"
            pieces[n] = _Piece(" ", link, emphasis, "mono" * same)
    written: list[str] = []
    for link, own in groupby(pieces, lambda piece: piece.link):
        inner = _emphasised(list(own))
        _append(written, f"[{inner}]({link})" if link and inner.strip() else inner)
    return "".join(written)


def _pieces(
    text: str, spans: Sequence[Span], notes: Mapping[int, str], bare: bool
) -> Iterator[_Piece]:
    at = 0
    for span in spans:
        start, end = max(at, span["start"]), span["end"]
        if not text[start:end].strip():
            continue
        if start > at:
            yield _Piece(text[at:start])
        at = end
        if start in notes:
            yield _Piece(notes[start], form="note")
        elif span.get("latex", "").strip():
            yield _Piece(span["latex"], form="latex")
        else:
            emphasis = 0 if bare else 2 * span.get("bold", False) + span.get("italic", False)
            form = span.get("script") or "mono" * span.get("mono", False)
            link = escaping.address(span.get("link", ""))
            for n, line in enumerate(text[start:end].split("\n")):
                yield from [_Piece("\n")] * bool(n) + [_Piece(line, link, emphasis, form)] * bool(
                    line
                )
    if text[at:]:
        yield _Piece(text[at:])


def _emphasised(pieces: Sequence[_Piece]) -> str:
    runs = [(n, _formed(list(own))) for n, own in groupby(pieces, lambda piece: piece.emphasis)]
    written: list[str] = []
    for n, (emphasis, text) in enumerate(runs):
        core = text.strip()
        if emphasis and any(map(str.isalnum, core)):
            lead, _, trail = text.partition(core)
            before = lead or (written[-1][-1:] if n else " ")
            after = trail or (runs[n + 1][1][:1] if n + 1 < len(runs) else " ")
            crowded = not trail and n + 1 < len(runs) and runs[n + 1][0] and not after.isspace()
            if _flanks(before, core[0]) and _flanks(after, core[-1]) and not crowded:
                text = f"{lead}{'*' * emphasis}{core}{'*' * emphasis}{trail}"
            else:  # where Markdown would show the asterisks
                opening, closing = (("<i>", "</i>"), ("<b>", "</b>"), ("<b><i>", "</i></b>"))[
                    emphasis - 1
                ]
                text = f"{lead}{opening}{core}{closing}{trail}"
        _append(written, text)
    return "".join(written)


def _flanks(outside: str, inside: str) -> bool:
    return outside != "*" and (inside.isalnum() or outside.isspace() or outside in ".,;:!?()\"'")


def _formed(pieces: Sequence[_Piece]) -> str:
    written: list[str] = []
    for form, own in groupby(pieces, lambda piece: piece.form):
        texts = [piece.text for piece in own]
        text = "".join(texts)
        if form == "note":
            text = "".join(f"[^{label}]" for label in texts)
        elif form == "latex":
            text = f"${escaping.latex(' '.join(texts))}$"
        elif form == "mono" and text.strip() and "]:" not in text:
            ticks, pad = escaping.fence(text, 1), " " * ("`" in text)
            text = f"{ticks}{pad}{text}{pad}{ticks}" if len(ticks) < 3 else _plain(text)
        elif form in ("super", "sub"):
            text = f"<{form[:3]}>{_plain(text)}</{form[:3]}>"
        else:
            text = _plain(text)
        _append(written, text)
    return "".join(written)


def _append(written: list[str], text: str) -> None:
    """So that two harmless pieces make no image, link or definition where they meet."""
    last = written[-1][-1:] if written else ""
    if last == "!" and text.startswith("["):
        written[-1] = written[-1][:-1] + "\\!"
    elif last == "]" and text.startswith(("(", ":")):
        text = "\\" + text
    elif last == "`" and text.startswith("`"):
        text = " " + text
    written.append(text)


def _plain(text: str) -> str:
    escaped = escaping.inline(text)
    return _CITATION.sub(r"[\1]", escaped) if "[" in text else escaped
