"""From pieces to runs of words, and from the page as it is shown to the upright one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from engines.pdf.layer.bidi import logical
from engines.pdf.layer.characters import RIGHT_TO_LEFT, UNKNOWN
from engines.pdf.layer.content import Rect, Run, Word
from engines.pdf.layer.geometry import chain, move, move_boxes, rotation
from engines.pdf.layer.glyphs import ASCENT, DESCENT
from engines.pdf.layer.gutters import cut_lines
from engines.pdf.layer.lines import SMALLER, find_lines
from engines.pdf.layer.pieces import Piece, is_space
from spillgate.result import Array

Stretch = list[Piece]  # a run's pieces, from left to right


def find_stretches(pieces: Iterable[Piece], rules: Array) -> Iterator[Stretch]:
    by_angle = defaultdict(list)
    for piece in pieces:
        by_angle[piece.angle].append(piece)
    for angle, group in by_angle.items():
        if len(group) == 1:
            yield group
        else:
            crossing = rules if angle % 90 == 0 else rules[:0]
            yield from cut_lines(find_lines(group), move_boxes(crossing, rotation(-angle)))


def box_of(stretch: Stretch) -> Array:
    return move_boxes(np.array(_own_box(stretch, _main(stretch))), rotation(stretch[0].angle))


def main_turns(stretches: Iterable[Stretch]) -> int:
    """The quarter turns anticlockwise that set most glyphs upright."""
    votes = Counter({0: 0})
    for stretch in stretches:
        angle = stretch[0].angle - 90 * any(piece.upright for piece in stretch)
        if abs((angle + 45) % 90 - 45) < 10:
            votes[round(angle / 90) % 4] += sum(len(piece.text) for piece in stretch)
    return votes.most_common(1)[0][0]


def to_runs(stretches: Sequence[Stretch], matrix: Array, turns: int) -> list[Run]:
    """`matrix` leads to the upright page's pixels."""
    text = "".join(piece.text for stretch in stretches for piece in stretch)
    backwards = len(RIGHT_TO_LEFT.findall(text))
    mostly = backwards > 0 and backwards > len(re.findall("[A-Za-z]", text))
    runs, boxes = [], []
    for stretch in stretches:
        if len(stretch) > 1 and stretch[0].text == UNKNOWN and is_space(*stretch[:2]):
            stretch[0].text = "•"  # what a lone symbol before a line nearly always is
        spaced = [(stretch[0], False), *((b, is_space(a, b)) for a, b in pairwise(stretch))]
        own = "".join(piece.text for piece in stretch) if backwards else ""
        if RIGHT_TO_LEFT.search(own) or (mostly and re.fullmatch(r"\.\d+", own)):
            spaced = logical(spaced, mostly)
        main = _main(stretch)
        if words := _words(spaced, main):
            runs.append(Run(words, np.empty(0), stretch[0].angle))
            boxes.append(_own_box(stretch, main))
    if runs:
        _place(runs, np.array(boxes), matrix, turns)
    return runs


def _main(stretch: Stretch) -> Piece:
    """A piece on the run's baseline, in the size that scripts are measured against."""
    if len(stretch) == 1:
        return stretch[0]
    largest = max(piece.size for piece in stretch)
    full = [piece for piece in stretch if piece.size >= SMALLER * largest]
    if (
        len(full) < 3
        and 8 * sum(len(p.text) for p in full) < sum(len(p.text) for p in stretch) - 20
    ):
        full = stretch  # a large bullet or bracket
    return max(full, key=lambda piece: len(piece.text))


def _own_box(stretch: Stretch, main: Piece) -> Rect:
    start, end = min(piece.start for piece in stretch), max(piece.end for piece in stretch)
    return start, main.baseline - ASCENT * main.size, end, main.baseline + DESCENT * main.size


def _words(pieces: Iterable[tuple[Piece, bool]], main: Piece) -> list[Word]:
    """Still in their line's own space."""
    words: list[Word] = []
    last, pending = None, False
    for piece, spaced in pieces:
        if not (text := piece.text.replace(UNKNOWN, "")):
            pending |= spaced
            continue
        spaced, pending = spaced or pending, False
        script: Literal["super", "sub"] | None = None
        if piece.size < SMALLER * main.size:
            rise = (main.baseline - piece.baseline) / main.size
            script = "super" if rise > 0.15 else "sub" if rise < -0.08 else None
        if last and not spaced and piece.style == last.style and script == words[-1].script:
            word = words[-1]
            left, top, right, bottom = word.box
            word.text += text
            word.box = min(left, piece.start), top, max(right, piece.end), bottom
        else:
            line = main if script else piece
            top, bottom = line.baseline - ASCENT * line.size, line.baseline + DESCENT * line.size
            bold, italic, mono, math, link = piece.style
            words.append(
                Word(
                    text, (piece.start, top, piece.end, bottom), piece.size, piece.baseline,
                    spaced or not words, bold, italic, mono, math, script, link,
                )
            )  # fmt: skip
        last = piece
    return words


def _place(runs: Sequence[Run], boxes: Array, matrix: Array, turns: int) -> None:
    by_angle = {angle: chain(rotation(angle), matrix) for angle in {run.angle for run in runs}}
    matrices = np.array([by_angle[run.angle] for run in runs])
    quads = move(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]], matrices[:, None])
    for run, quad in zip(runs, quads, strict=True):
        run.angle = round(run.angle - 90 * turns, 1) % 360
        run.quad = np.roll(quad, quarters, axis=0) if (quarters := round(run.angle / 90)) else quad
    words = [word for run in runs for word in run.words]
    matrices = np.repeat(matrices, [len(run.words) for run in runs], axis=0)
    placed = move_boxes(np.array([word.box for word in words]), matrices).tolist()
    origins = move(np.array([(word.box[0], word.baseline) for word in words]), matrices)
    scale = float(np.hypot(*matrix[:2]))
    for word, box, baseline in zip(words, placed, origins[:, 1].tolist(), strict=True):
        word.box, word.baseline, word.size = tuple(box), baseline, word.size * scale
