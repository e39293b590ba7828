"""The spans of a line that are not in plain type."""

from engines.ocr.quads import TextLine
from engines.pdf.assembly.formulas.stretches import inline
from engines.pdf.assembly.lines import TypedLine
from engines.pdf.layer.content import Word
from spillgate.documents.page import LineStyle, Span


def style_of(line: TextLine) -> LineStyle | None:
    if not isinstance(line, TypedLine):
        return None
    spans: list[Span] = []
    formulas = inline(line.words)
    end, last = 0, None
    for n, word in enumerate(line.words):
        start = end + bool(n and word.spaced)
        end = start + len(word.text)
        marks = (word.bold, word.italic, word.mono, word.script, word.link)
        if any(marks) and marks == last:
            spans[-1]["end"] = end
        elif any(marks):
            spans.append(_span(word, start, end))
        last = marks
    for formula in formulas:
        before: list[Span] = [
            {**s, "end": min(s["end"], formula.start)} for s in spans if s["start"] < formula.start
        ]
        after: list[Span] = [
            {**s, "start": max(s["start"], formula.end)} for s in spans if s["end"] > formula.end
        ]
        own: Span = {"start": formula.start, "end": formula.end, "latex": formula.latex}
        spans = [*before, own, *after]
    return {"size": round(line.size, 2), "spans": spans}


def _span(word: Word, start: int, end: int) -> Span:
    span: Span = {"start": start, "end": end}
    if word.bold:
        span["bold"] = True
    if word.italic:
        span["italic"] = True
    if word.mono:
        span["mono"] = True
    if word.script:
        span["script"] = word.script
    if word.link:
        span["link"] = word.link
    return span
