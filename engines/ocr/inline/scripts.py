"""Tell powers and indices by the size and place of their marks: the recogniser reads x² as x2."""

import re
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from engines.ocr.ink import Ink
from engines.ocr.inline.bands import Bands
from engines.ocr.quads import TextLine
from engines.symbols import SCRIPTS
from spillgate.result import Array

# Where one may be. In the middle of a word, no letter is taken for one.
_LIKELY = re.compile(
    r"(?:[A-Za-zα-ω)]|\d(?=\d\b|[-+−n]\b)) ?[-+−]?\d|(?<![A-Za-z])[A-Za-z\d)][nmxikj](?![a-zà-ɏ])"
    r"|(?<![A-Za-z])[A-Za-z],"
)
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_LEVEL = {own: plain for kind in SCRIPTS.values() for plain, own in kind.items()}
# What the recogniser takes a small or raised sign for, and the sign.
_LOOK_ALIKES = {
    r"(?<=[²³⁴-⁹ⁿᵐ])\.(?=[a-z][²³⁴-⁹ⁿᵐ])": "·",
    r"(?<=[¹²³⁴-⁹])º(?![CF])": "⁰",
    r"(?<=[₁-₉])o(?![a-z])": "₀",
}
_WORD = re.compile(
    r"[a-z]{3,}|(?<=[A-Za-z]{2}),|\d+%|[$€£¥]\d+|[a-z]+(?=[à-ɏ])"
    r"|\b(?:fi|an|in|on|am)(?= [a-z]{2})"
)
_RUN = re.compile(r"[!-~α-ω−×·≤≥≠° ]+")
_DESCENDING = "gjpqyfQJβγμρφχ)"
_HALF_HIGH = "acemnorsuvwxzαπσω"


def in_lines(bands: Bands) -> list[TextLine]:
    """The page's lines, with their scripts in characters of their own."""
    lines = list(bands.lines)
    for n, line in enumerate(lines):
        if line.places and bands.long[n] and _LIKELY.search(line.text.translate(_LEVEL)):
            left, _, right, _ = bands.boxes[n]
            xs = left + np.array(line.places) * (right - left)
            text = marked(line.text, xs, bands.ink, bands.glyphs(n), bands.ems[n])
            if text != line.text:
                lines[n] = replace(line, text=text)
    return lines


def marked(text: str, xs: Array, ink: Ink, boxes: Array, em: float) -> str:
    """`xs` are the middles of the characters but spaces, and `boxes` the marks from the left."""
    written, text = list(text), text.translate(_LEVEL)  # the recogniser raises a few by itself
    offsets = [at for at, character in enumerate(text) if not character.isspace()]
    places = dict(zip(offsets, xs, strict=True))
    words = {at for word in _WORD.finditer(text) for at in range(*word.span())}
    for run in _RUN.finditer(text):
        own = [at for at in range(*run.span()) if at in places]
        if len(own) > 1 and _LIKELY.search(run[0]):
            columns = _columns(boxes, places[own[0]] - 0.4 * em, places[own[-1]] + 0.3 * em)
            homes = _aligned(np.array([places[at] for at in own]), columns, em)
            characters = [" " if at in words else text[at] for at in own]
            bases = [text[at] for at in own]
            for n, kind in _scripts(bases, characters, _parted(ink, columns, homes), em):
                written[own[n]] = text[own[n]].replace(",", "1").translate(SCRIPTS[kind])
    for ordinal in _ORDINAL.finditer(text):
        written[slice(*ordinal.span())] = ordinal[0]
    text = "".join(written)
    for misread, sign in _LOOK_ALIKES.items():
        text = re.sub(misread, sign, text)
    return text


def _columns(boxes: Array, left: float, right: float) -> Array:
    """The marks between two places, with those that stand over one another made one."""
    columns: list[Array] = []
    middles = (boxes[:, 0] + boxes[:, 2]) / 2
    for box in boxes[(left < middles) & (middles < right)]:
        last = columns[-1] if columns else None
        if last is not None and last[2] - box[0] > 0.6 * min(last[2] - last[0], box[2] - box[0]):
            columns[-1] = np.append(np.minimum(last, box)[:2], np.maximum(last, box)[2:])
        else:
            columns.append(box)
    return np.reshape(columns, (-1, 4))


def _aligned(xs: Array, columns: Array, em: float) -> list[int]:
    """A column for each character, in order. Characters may touch, and a mark may be unread."""
    if not len(columns):
        return []
    distances = np.abs(xs[:, None] - (columns[:, 0] + columns[:, 2]) / 2) / em
    numbers = np.arange(len(columns))
    advance = numbers[None, :] - numbers[:, None]
    penalties = np.where(advance < 0, np.inf, 0.4 * np.abs(advance - 1))
    cost, trail = distances[0], []
    for row in distances[1:]:
        options = cost[:, None] + penalties
        trail.append(options.argmin(axis=0))
        cost = options.min(axis=0) + row
    path = [int(cost.argmin())]
    for previous in reversed(trail):
        path.append(int(previous[path[-1]]))
    return path[::-1]


def _parted(ink: Ink, columns: Array, homes: list[int]) -> Array:
    """Each character's box. Two that touch are parted where the ink between them is thinnest."""
    boxes = columns[homes]
    for n in range(1, len(homes)):
        if homes[n] == homes[n - 1] and homes.count(homes[n]) == 2:
            window, corner = ink.window(*boxes[n]), np.tile(boxes[n, :2], 2)
            start, stop = round(0.4 * window.shape[1]), round(0.75 * window.shape[1])
            if stop - start > 2:
                cut = start + int(window[:, start:stop].sum(axis=0).argmin())
                boxes[n - 1] = corner + _extent(window[:, :cut])
                boxes[n] = corner + _extent(window[:, cut + 1 :]) + (cut + 1, 0, cut + 1, 0)
    return np.asarray(boxes)


def _extent(window: Array) -> Array:
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(window))
    return np.array([left, top, left + width, top + height])


def _scripts(
    bases: list[str], characters: list[str], boxes: Array, em: float
) -> Iterator[tuple[int, str]]:
    """`characters` are the same as `bases`, but blank where none can be a script."""
    base, n = 0, 1
    while n < len(boxes):
        kind, stop = _kind(bases[base], boxes[base], characters[n], boxes[n], em), n
        while kind and stop < len(boxes) and boxes[stop, 0] - boxes[stop - 1, 2] < 0.4 * em:
            if _kind(bases[base], boxes[base], characters[stop], boxes[stop], em) != kind:
                break
            stop += 1
        own = "".join(characters[n:stop]).replace(",", "1")
        # A sign counts only with its number, or as the charge of an ion.
        if kind and own.strip("-−") and all(ord(one) in SCRIPTS[kind] for one in own):
            yield from ((at, kind) for at in range(n, stop))
        # A power may follow an index, on the same base.
        base, n = (base, stop) if stop > n else (n, n + 1)


def _kind(base: str, under: Array, character: str, box: Array, em: float) -> str | None:
    if not (base.isalnum() or base == ")") or character in "() °":
        return None
    if under[3] - under[1] < 0.3 * em or (box == under).all():
        return None
    baseline = under[3] - 0.2 * em * (base in _DESCENDING)
    tallest = 0.42 if character in _HALF_HIGH else 0.6
    height, sign = (box[3] - box[1]) / em, character in "+-−"
    if character == ",":  # the index 1 is often read as one, though it starts well above the line
        stem = height > 0.39 and box[2] - box[0] < 0.47 * (box[3] - box[1])
        raised = baseline - 0.42 * em < box[1] < baseline - 0.2 * em and box[3] > baseline
        return "sub" if stem and raised and height < tallest and base.isalpha() else None
    size = under[3] - under[1]
    if base.isdigit() and box[3] - box[1] > 0.85 * size and baseline - box[3] < 0.45 * size:
        return None  # as large as its base, in a number that runs uphill
    if height > tallest or (height < 0.2 and not sign):
        return None
    if baseline - box[3] > (0.36 if character in "-−" else 0.22) * em:
        return "super"
    low = (box[1] + box[3]) / 2 > baseline - 0.08 * em if sign else box[3] > baseline + 0.08 * em
    if base in "fJQ" and box[1] < under[1] + 0.25 * size:
        return None  # these descend only in some faces
    if low and box[1] > baseline - 0.42 * em and base.isalpha():
        return "sub"
    return None
