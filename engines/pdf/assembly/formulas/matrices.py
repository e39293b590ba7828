"""Fold a matrix or a pair of cases. Only two rows, since a taller bracket is drawn in pieces."""

from collections.abc import Sequence

from engines.pdf.assembly.formulas.latex import SMALL, Folded, latex
from engines.pdf.assembly.formulas.pool import Pool
from engines.pdf.assembly.formulas.stitching import from_the_left
from engines.pdf.assembly.lines import hull, text_of
from engines.pdf.layer.content import Word

_KINDS = {"()": "pmatrix", "[]": "bmatrix", "{}": "Bmatrix", "{": "cases"}


def fold_rows(bracket: Word, pool: Pool) -> None:
    """If the bracket has two rows after it, one on each side of its own baseline."""
    em, level, edge = bracket.size, bracket.baseline, bracket.box[2]
    near = pool.within(edge + 0.1 * em, level - 1.15 * em, edge + 30 * em, level + 1.1 * em)
    held: list[Word] = []
    brackets = [bracket]
    for word in sorted(near, key=lambda word: word.box[0]):
        if word.box[0] > edge + 2 * em:
            break
        if word.size > SMALL * em and abs(word.baseline - level) < 0.2 * em:
            brackets += [word] * (word.math and word.text in ")]}")
            break
        held.append(word)
        edge = max(edge, word.box[2])
    offsets = [(word.baseline - level) / em for word in held if word.size > SMALL * em]
    kind = _KINDS.get("".join(word.text for word in brackets))
    if not kind or not offsets or min(offsets) * max(offsets) > 0:
        return
    if not all(0.5 < abs(offset) < 0.85 for offset in offsets):
        return
    rows = [
        from_the_left([w for w in held if (w.baseline > level) == low]) for low in (False, True)
    ]
    cells = [_cells(row, em) for row in rows]
    if len(cells[0]) == len(cells[1]):
        body = " \\\\ ".join(" & ".join(map(latex, row)) for row in cells)
        text = bracket.text + "; ".join(map(text_of, rows)) + text_of(brackets[1:])
        box = hull(word.box for word in (*brackets, *held))
        written = f"\\begin{{{kind}}} {body} \\end{{{kind}}}"
        pool.fold([*brackets, *held], Folded(text, box, em, level, math=True, latex=written))


def _cells(row: Sequence[Word], em: float) -> list[list[Word]]:
    cells: list[list[Word]] = []
    for word in row:
        if not cells or word.box[0] - cells[-1][-1].box[2] > 0.8 * em:
            cells.append([])
        cells[-1].append(word)
    return cells
