"""What a line's characters say about the way in which it is written."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby

_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_UNSPACED = re.compile(f"{_IDEOGRAPH.pattern}|[\u0e00-\u0e7f\u3000-\u303f\uff00-\uffef]")
_LABELLED = re.compile(r"(\w++[ ./]*){1,3}[:：]|\(?[A-H][.．、)]")


def is_ideographic(text: str) -> bool:
    """Whether it is mostly Chinese or Japanese, the scripts that may run downwards."""
    return 2 * len(_IDEOGRAPH.findall(text)) > sum(map(str.isalpha, text))


def runs_leftwards(text: str) -> bool:
    leftward = sum(unicodedata.bidirectional(character) in ("R", "AL") for character in text)
    return 2 * leftward > sum(map(str.isalpha, text))


def in_reading_order(pieces: Sequence[str]) -> list[str]:
    """The pieces of one line, given from the left. Within each, paddlex has ordered the text."""
    if not runs_leftwards("".join(pieces)):
        return list(pieces)
    # A Latin phrase over several pieces still reads from the left.
    runs = [
        list(run)[:: -1 if leftwards else 1] for leftwards, run in groupby(pieces, runs_leftwards)
    ]
    return [piece for run in reversed(runs) for piece in run]


def is_field(text: str) -> bool:
    """Whether it reads as a cell and not as prose: a label and its value, a choice, figures."""
    label = _LABELLED.match(text)
    if label and label.end() <= (8 if is_ideographic(label[0]) else 24):
        return True
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def is_unspaced(before: str, after: str) -> bool:
    """Whether these two characters meet with no space, even where a line ended between them."""
    return bool(_UNSPACED.match(before) or _UNSPACED.match(after))


def join(parts: Iterable[str]) -> str:
    """Run pieces of text together, with a space between them where the script has spaces."""
    text = ""
    for part in filter(None, map(str.strip, parts)):
        broken_word = text[-2:-1].isalpha() and text.endswith("-")
        tight = not text or broken_word or is_unspaced(text[-1], part[0])
        text += part if tight else f" {part}"
    return text
