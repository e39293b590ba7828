"""LaTeX for the stretches of a line that have a fraction, a power or an index."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engines import symbols
from spillgate.documents.page import Span

_RAISED, _LOWERED = ("".join(map(chr, symbols.SCRIPTS[kind].values())) for kind in ("super", "sub"))
SCRIPT = re.compile(f"[{_RAISED}{_LOWERED}]")
_TOKEN = re.compile(
    rf" ?(?P<raised>[{_RAISED}]+)| ?(?P<lowered>[{_LOWERED}]+)|√(?P<root>\d+|[A-Za-z]|\([^()]*\))"
    r"|(?P<number>[0-9]+(?:\.[0-9]+)?)|(?P<word>[A-Za-z]+)|(?P<words>[\u3400-\u9fff]+)|."
)
_SIGNS = {*symbols.RELATIONS, *symbols.OPERATORS, "-"} - {"\\"}
_SHORT_WORDS = {"is", "it", "in", "of", "to", "as", "at", "on", "or", "by", "be", "we", "us", "an"}


class _Token(NamedTuple):
    start: int
    end: int
    latex: str
    # Fraction, script, number, other atom, operator, x for text, or a bracket, comma or space.
    role: str


def of(text: str) -> str:
    """All of a text that is known to be a formula."""
    return symbols.joined(token.latex for token in _tokens(text, 0, len(text)))


def spans(text: str, fractions: Sequence[Span]) -> list[Span]:
    """Each takes in the signs, letters and figures that adjoin it."""
    tokens: list[_Token] = []
    for one in fractions:
        tokens += _tokens(text, tokens[-1].end if tokens else 0, one["start"])
        tokens.append(_Token(one["start"], one["end"], one["latex"], "f"))
    tokens += _tokens(text, tokens[-1].end if tokens else 0, len(text))
    roles = "".join(token.role for token in tokens)
    roles = re.sub("(?<=x)s+", lambda marks: "x" * len(marks[0]), roles)  # those of footnotes
    roles = re.sub(r"(?<=o) | (?=o)|(?<=n) (?=f)", "_", roles)
    if re.match(r"\(\d\)", text):  # the number of a question's part
        roles = "xxx" + roles[3:]
    while group := re.search(r"\([^()x]*[anfsg][^()x]*\)", roles):
        inner = group[0].translate(str.maketrans("(), ", "gg__"))
        roles = roles[: group.start()] + inner + roles[group.end() :]
    found: list[Span] = []
    for run in re.finditer("[anfog](?:[anfsog_]*[anfsog])?", roles):
        if "f" in run[0] or "s" in run[0]:
            own = tokens[run.start() : run.end()]
            latex = symbols.joined(token.latex for token in own)
            found.append({"start": own[0].start, "end": own[-1].end, "latex": latex})
    return found


def _tokens(text: str, start: int, stop: int) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text, start, stop):
        yield _Token(*found.span(), *_written(found))


def _written(found: re.Match[str]) -> tuple[str, str]:
    kind = found.lastgroup
    piece = unicodedata.normalize("NFKC", found[kind or 0]).replace("−", "-")
    if kind in ("raised", "lowered"):
        return f"{'^' if kind == 'raised' else '_'}{{{piece}}}", "s"
    if kind == "root":
        return f"\\sqrt{{{of(piece.strip('()'))}}}", "a"
    if kind == "words":
        return f"\\text{{{piece}}}", "x"
    if piece in symbols.FUNCTIONS:
        return f"\\{piece}", "a"
    if kind == "word":
        indexed = re.match(f" ?[{_LOWERED}]", found.string[found.end() :])
        letters = len(piece) <= (3 if piece.isupper() else 2) and piece not in _SHORT_WORDS
        return piece, "a" if letters or indexed else "x"
    if kind == "number":
        return piece, "n"
    latex = symbols.symbol(piece) if len(piece) == 1 else None
    if piece in ("(", ")", ",", " "):
        return piece.strip(), piece
    if piece in _SIGNS:
        return latex or piece, "o"
    return latex or "", "a" if latex and (piece.isalpha() or piece in "|°△∠∞%") else "x"
