"""Write the words of one line of mathematics as LaTeX."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from engines import symbols
from engines.pdf.layer.content import Word

SMALL = 0.87  # of its base's size, the largest script
PIECE = re.compile(r"[A-Za-z]+|\d+(?:\.\d+)?|.", re.DOTALL)


@dataclass(slots=True, eq=False)
class Folded(Word):
    """A fraction, a root, an operator with its limits or a matrix, on its line's baseline."""

    latex: str = ""


class Doubtful(Exception):
    """These words are no formula that can be written with certainty."""


def latex(words: Sequence[Word], depth: int = 0) -> str:
    """Of words from the left. Each run of smaller ones gives the scripts of what precedes it."""
    size = max(word.size for word in words)
    base = next(word for word in words if word.size > SMALL * size)
    if depth > 4:
        raise Doubtful
    written = ""
    for small, group in groupby(words, lambda word: is_script(word, base)):
        some = list(group)
        if not small:
            if any(abs(word.baseline - base.baseline) > 0.3 * size for word in some):
                raise Doubtful
            written = symbols.joined([written, _on_the_line(some)])
            continue
        written = written or "{}"
        lower = [word for word in some if word.baseline > base.baseline]
        upper = [word for word in some if word.baseline <= base.baseline]
        if lower:
            written += f"_{{{latex(lower, depth + 1)}}}"
        if upper:
            raised = latex(upper, depth + 1)
            primes = not raised.strip("'")
            written += raised if primes else "^{" + raised.replace("'", "\\prime ").strip() + "}"
    return written


def is_script(word: Word, base: Word) -> bool:
    return word.size <= SMALL * base.size and abs(word.baseline - base.baseline) > 0.06 * base.size


def _on_the_line(words: Sequence[Word]) -> str:
    parts: list[str] = []
    pending = ""  # an accent, or a stroke, that waits for its character
    for n, word in enumerate(words):
        if n and word.box[0] - words[n - 1].box[2] > 0.8 * word.size:
            parts.append("\\quad")
        if isinstance(word, Folded):
            parts.append(word.latex)
            continue
        if n and _is_number_set(word, words[n - 1]):
            parts.append(f"\\mathbb{{{word.text}}}")
            continue
        pieces = PIECE.findall(unicodedata.normalize("NFD", word.text).replace("=\u0338", "≠"))
        if word.math or (word.italic and len(word.text) < 3):
            pieces = [c for p in pieces for c in ([p] if p in symbols.FUNCTIONS else p)]
        for at, piece in enumerate(pieces):
            if piece in symbols.ACCENTS or (piece == "\u0338" and not at):
                if pending:
                    raise Doubtful
                pending = symbols.ACCENTS.get(piece, "\\not")
            elif piece == "\u0338":
                parts[-1:] = [symbols.joined(["\\not", *parts[-1:]])]
            elif piece in symbols.COMBINING and parts:
                parts[-1] = f"{symbols.COMBINING[piece]}{{{parts[-1]}}}"
            else:
                apart = (
                    (word.spaced or not n)
                    and not at
                    and not (n and words[n - 1].text in symbols.RELATIONS)
                )
                followed = at + 1 == len(pieces) and n + 1 < len(words) and words[n + 1].spaced
                parts.append(_marked(pending, _piece(piece, word, apart and followed)))
                pending = ""
    if pending:
        raise Doubtful
    return symbols.joined(parts)


def _is_number_set(word: Word, before: Word) -> bool:
    """TeX's double-struck capitals reach the layer as plain, upright ones."""
    upright = word.math and not word.italic
    return upright and word.text in tuple("CNQRZ") and before.text[-1] in "∈∉→⊂⊆"


def _marked(mark: str, written: str) -> str:
    if mark == "\\not":
        return "\\ne" if written == "=" else symbols.joined([mark, written])
    return f"{mark}{{{written}}}" if mark else written


def _piece(piece: str, word: Word, alone: bool) -> str:
    if piece in symbols.FUNCTIONS:
        return f"\\{piece}"
    if len(piece) > 1 and piece.isalpha():
        return f"\\text{{ {piece} }}" if alone else f"\\mathrm{{{piece}}}"
    written = piece if len(piece) > 1 and piece.isascii() else symbols.symbol(piece)
    if written is None:
        raise Doubtful
    if word.bold and piece.isalpha():
        return f"\\{'mathbf' if piece.isascii() else 'boldsymbol'}{{{written}}}"
    return written
