"""Lines of exam papers, drawn from a small notation.

`{a/b}` is a stacked fraction, `^2` a power, `_1` an index, `~` a blank and `[]` answer brackets.
"""

import re

from PIL import ImageDraw

from tests.pages import blank, font

_PIECE = re.compile(r"\{([^{}]+)/([^{}]+)\}|([_^])(\w)|(~)|(\[\])|([^{_^~\[]+)")


def typeset(page, at, source, size, face=font):
    """From the left end of the baseline."""
    pen, (x, y) = ImageDraw.Draw(page), at
    body, small, weight = face(size), face(round(0.62 * size)), max(1, size // 22)
    for over, under, mark, script, gap, brackets, text in _PIECE.findall(source):
        if over:
            width, axis = max(map(body.getlength, (over, under))) + 0.3 * size, y - 0.3 * size
            x += 0.12 * size
            pen.line((x, axis, x + width, axis), "black", weight)
            pen.text((x + width / 2, axis - 0.25 * size), over, "black", body, "ms")
            pen.text((x + width / 2, axis + 0.95 * size), under, "black", body, "ms")
            x += width + 0.12 * size
        elif script:
            shift = -0.38 * size if mark == "^" else 0.17 * size
            pen.text((x + 0.03 * size, y + shift), script, "black", small, "ls")
            x += small.getlength(script) + 0.06 * size
        elif gap:
            pen.line((x + 2, y + 0.12 * size, x + 4 * size, y + 0.12 * size), "black", weight)
            x += 4.1 * size
        else:
            text = "(        )" if brackets else text
            pen.text((x, y), text, "black", body, "ls")
            x += body.getlength(text)


def draw_exam(rows, size, face=font, width=34):
    """A row is a line, or several by their places in ems."""
    tall = [
        2.7 if "{" in str(list(row.values()) if isinstance(row, dict) else row) else 1.7
        for row in rows
    ]
    page = blank((width + 4) * size, round((sum(tall) + 4) * size))
    for n, row in enumerate(rows):
        y = (2.3 + sum(tall[:n]) + tall[n] / 2) * size
        for x, source in (row if isinstance(row, dict) else {0: row}).items():
            typeset(page, ((2 + x) * size, y), source, size, face)
    return page
