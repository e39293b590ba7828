"""Addresses side by side, as on an invoice: their lines are level, but each is read downwards."""

import re
from collections.abc import Sequence

import numpy as np

from engines.ocr.order.boxes import Box, Boxes, bands, hull, rows, strips
from engines.pdf.assembly.lines import TypedLine
from engines.pdf.layer.content import Rect
from engines.structure.areas import Area

APART, GUTTER = 0.9, 2  # in ems, the white above and below them, and between them
MOST_LINES = 10
_PARTY = re.compile(
    r"(?i)(?:(?:bill|ship|sold|deliver|invoice|remit|pay|issue|sen[dt])\w* (?:to|from|by)"
    r"|\w+ address|\w+(?:adresse|anschrift)|adresse de \w+)\s*:?"
    r"|(?:from|to|seller|buyer|vendor|supplier|customer|client)\s*:"
)
_PLACE = re.compile(
    r"^\d+\w?,? .*\b(?i:street|st|road|rd|avenue|ave|lane|drive|way|close|blvd|boulevard|rue)\b"
    r"|(?i:straße|strasse|str\.|weg|platz|gasse) \d|^(?i:p\.? ?o\.? box|suite) \d"
    r"|\b[A-Z]{2},? \d{5}\b|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|^\d{5} [A-ZÄÖÜ][^\W\d]+$"
)
_FIELD = re.compile(r"[^:：]{2,24}[:：]\s*\S")


def take_addresses(
    lines: Sequence[TypedLine], rules: Sequence[Rect], em: float
) -> tuple[dict[Area, list[Area]], list[TypedLine]]:
    """Each band, which is put in order as a whole, with its addresses; and the other lines."""
    boxes = [
        Box(*line.box, n) for n, line in enumerate(lines) if line.is_level and line.size < 1.4 * em
    ]

    def area(own: Boxes) -> Area:
        held = [lines[box.line] for row in rows(own) for box in row]
        return Area("text", np.array(hull(own)[:4]), list(held))

    areas: dict[Area, list[Area]] = {}
    for band in bands(boxes, APART * em):
        if not 5 <= len(band) <= 4 * MOST_LINES:
            continue
        stacks = _with_values(strips(band, GUTTER * em), lines)
        texts = [[" ".join(lines[b.line].text for b in row) for row in rows(s)] for s in stacks]
        if len(stacks) > 1 and _are_addresses(texts) and not _is_ruled(stacks, rules):
            areas[area(band)] = [area(stack) for stack in stacks]
    taken = {line for whole in areas for line in whole.lines}
    return areas, [line for line in lines if line not in taken]


def _with_values(found: Sequence[list[Box]], lines: Sequence[TypedLine]) -> list[list[Box]]:
    """A strip of labels belongs with the strip after it."""
    stacks: list[list[Box]] = []
    for strip in found:
        if stacks and all(lines[box.line].text.endswith((":", "：")) for box in stacks[-1]):
            stacks[-1] += strip
        else:
            stacks.append(strip)
    return stacks


def _are_addresses(stacks: Sequence[list[str]]) -> bool:
    if not all(2 <= len(texts) <= MOST_LINES and max(map(len, texts)) < 60 for texts in stacks):
        return False
    if sum(bool(_PARTY.fullmatch(texts[0])) and _is_address(texts) for texts in stacks) > 1:
        return True
    others = [texts for texts in stacks if not _is_address(texts)]
    return len(others) < len(stacks) and all(
        2 * sum(bool(_FIELD.match(text)) for text in texts) > len(texts) for texts in others
    )


def _is_address(texts: Sequence[str]) -> bool:
    """A table's column of addresses has one in every row, and a form's labels have no figures."""
    places = sum(bool(_PLACE.search(text)) for text in texts[1:])
    named = bool(_PARTY.fullmatch(texts[0])) and not _PARTY.fullmatch(texts[1])
    cells = places > 2 and places == len(texts) - 1
    return (bool(places) or (named and any(map(str.isdigit, "".join(texts))))) and not cells


def _is_ruled(stacks: Sequence[Boxes], rules: Sequence[Rect]) -> bool:
    """Whether they are the cells of a grid."""
    first, second = hull(stacks[0]), hull(stacks[1])
    return any(
        first.right < left and right < second.left and top < first.middle < bottom
        for left, top, right, bottom in rules
    )
