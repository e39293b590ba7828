"""Bullets that a page gives as something else."""

from collections.abc import Sequence
from dataclasses import replace

from engines.pdf.assembly.lines import TypedLine, of_words

MOST = 200  # on a page; any more are a table's or a chart's marks


def with_bullets(lines: Sequence[TypedLine]) -> list[TypedLine]:
    """Word processors mark the items of an inner list with the letter o, and a tab."""
    marked = [line for line in lines if line.is_level and line.words[0].text == "o"]
    mended = {
        line: of_words([replace(line.words[0], text="◦", mono=False), *line.words[1:]])
        for line in (marked if len(marked) <= MOST else ())
        if _hangs(line, lines)
    }
    return [mended.get(line, line) for line in lines]


def _hangs(line: TypedLine, lines: Sequence[TypedLine]) -> bool:
    """Whether words follow its first, further off than a space would put them."""
    (mark, *words), em = line.words, line.size
    beside = (
        list(other.words)
        for other in lines
        if abs(other.words[0].baseline - mark.baseline) < 0.3 * em
        and 0 < other.box[0] - mark.box[2] < 2.5 * em
    )
    words = words or next(beside, [])
    if not words or sum(len(word.text) for word in words) < 3 or words[0].mono:
        return False
    space = words[1].box[0] - words[0].box[2] if len(words) > 1 else 0
    return words[0].box[0] - mark.box[2] > max(0.6 * em, 1.8 * space)
