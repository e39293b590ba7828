"""From the order in which right-to-left text is shown, to the order in which it is typed."""

import re
import unicodedata
from collections.abc import Iterator

from engines.pdf.layer.characters import RIGHT_TO_LEFT
from engines.pdf.layer.pieces import Piece

Spaced = tuple[Piece, bool]  # and whether a space comes before it

# Over a letter for each character: R and L are strong, D a digit, S a separator, C a currency,
# P a percent sign, B a bracket, and N anything else.
_LEFT_TO_RIGHT = re.compile(r"L[^R]*[LD]|L|C?D+(?:SD+)*P?")
_RIGHT_TO_LEFT = re.compile(r"R[^L]*R|R")
_PAIRS = {c: pair for pair in ("()", "[]", "{}", "«»") for c in pair}


def logical(pieces: list[Spaced], page_is_right_to_left: bool) -> list[Spaced]:
    """`pieces` are from left to right."""
    units: list[Piece | None] = []  # None is a space
    for piece, spaced in pieces:
        units += [None] * spaced
        whole = RIGHT_TO_LEFT.search(piece.text)
        units += [piece] if whole else [piece.part(n, n + 1) for n in range(len(piece.text))]
    kinds = "".join(_kind(unit.text) if unit else "N" for unit in units)
    strong = re.sub("[^LR]", "", kinds) or "R"
    ends = strong[0] + strong[-1]
    mostly = strong.count("R") > strong.count("L")
    if ends == "RR" or page_is_right_to_left or (mostly and ends != "LL"):
        order = list(_backwards(kinds, 0, len(kinds)))
    else:
        order = list(range(len(kinds)))
        for found in _RIGHT_TO_LEFT.finditer(kinds):
            order[found.start() : found.end()] = _backwards(kinds, *found.span())
    units = [units[n] for n in order]
    _face_brackets(units)
    return [(unit, n > 0 and units[n - 1] is None) for n, unit in enumerate(units) if unit]


def _kind(text: str) -> str:
    if RIGHT_TO_LEFT.search(text) and text not in "،؛؟":
        return "R"
    if text in _PAIRS:
        return "B"
    if text in "%٪‰°":
        return "P"
    classes = {"L": "L", "EN": "D", "AN": "D", "CS": "S", "ES": "S", "ET": "C"}
    return classes.get(unicodedata.bidirectional(text[0]), "N")


def _backwards(kinds: str, start: int, end: int) -> Iterator[int]:
    """From the right, but for numbers and Latin."""
    for found in reversed(list(_LEFT_TO_RIGHT.finditer(kinds, start, end))):
        first, last = found.span()
        if found[0].count("B") % 2 and kinds[last:end].startswith("B"):  # as in f(x)
            last += 1
        yield from range(end - 1, last - 1, -1)
        yield from range(first, last)
        end = first
    yield from range(end - 1, start - 1, -1)


def _face_brackets(units: list[Piece | None]) -> None:
    """Some makers store a bracket's shape and some its meaning, and pdfium mirrors some of each.

    So the spaces beside a bracket, or else the brackets before it, say which way it faces.
    """
    opened: set[str] = set()
    for n, unit in enumerate(units):
        if unit and (pair := _PAIRS.get(unit.text)):
            before = units[n - 1] if n else None
            after = units[n + 1] if n + 1 < len(units) else None
            free_after = after is None or after.text in ".,:;!?،؛؟"
            opens = before is None if (before is None) != free_after else pair not in opened
            unit.text = pair[not opens]
            (opened.add if opens else opened.discard)(pair)
