"""Tie footnotes to the marks that refer to them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from spillgate.documents import markers
from spillgate.documents.parts import Part
from spillgate.documents.rows import shifted


def tie(parts: Sequence[Part], first_pages: Mapping[Part, int], labels: Iterator[int]) -> None:
    """A note that nothing refers to stays a paragraph, with its mark."""
    notes: dict[tuple[int, str], tuple[Part, int]] = {}
    for part in parts:
        if part.kind == "note" and (end := _mark_end(part)):
            notes.setdefault((first_pages[part], _plain(part.text[:end])), (part, end))
    for part in parts if notes else ():
        for span in part.spans if part.kind != "note" else ():
            if span.get("script") != "super" or "latex" in span:
                continue
            start, mark = span["start"], _plain(part.text[span["start"] : span["end"]])
            if re.search(
                r"(?:^|[\s\d/])(?:[a-zA-Z]|[kcm]m|10)$", part.text[max(0, start - 4) : start]
            ):
                continue  # a power
            pages = range(first_pages[part], part.page + 1)
            found = [notes[page, mark] for page in pages if (page, mark) in notes]
            if not found and (later := notes.get((part.page + 1, mark))):
                found = [later] * (not later[0].name)  # there was no room for it
            if found:
                note, end = min(found, key=lambda pair: bool(pair[0].name))
                if not note.name:
                    note.name = str(next(labels))
                    note.text, note.spans = note.text[end:], shifted(note.spans, -end)
                part.notes[start] = note.name
    for note, end in notes.values():
        glued = note.text[:end].isdecimal() and note.text[end : end + 1].isupper()
        if glued and not (note.name or note.spans):
            note.spans = [{"start": 0, "end": end, "script": "super"}]


def _mark_end(note: Part) -> int:
    if note.spans and note.spans[0]["start"] == 0 and note.spans[0].get("script") == "super":
        return note.spans[0]["end"]
    found = markers.NOTE_MARK.match(note.text)
    return found.end() if found else 0


def _plain(mark: str) -> str:
    return unicodedata.normalize("NFKC", mark).replace("∗", "*").strip(" .),")
