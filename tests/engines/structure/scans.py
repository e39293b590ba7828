"""The ways in which a drawn page may have been set and captured, and the tables read from it."""

import re
from dataclasses import dataclass
from html import unescape

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from engines.structure import grid
from tests.pages import blank, font, shade, write

FACES = {"song": font, "grotesque": ImageFont.load_default}
PROSE = [
    "The company sold more of every product in this quarter",
    "than in any before it, and the figures show how well the",
    "three best of them did in the shops of the northern towns",
    "and in those along the coast.",
]


@dataclass(frozen=True)
class Look:
    face: str
    size: int
    tilt: float = 0  # degrees
    lean: float = 0  # the share by which the far edge of the paper seems shorter

    def __str__(self):
        return f"{self.face}-{self.size}-tilt{self.tilt}-lean{self.lean}"


FLAT, SMALL = Look("song", 24), Look("grotesque", 20)
TILTED, LEANING = Look("grotesque", 26, tilt=3), Look("song", 28, tilt=-1, lean=0.08)
LOOKS = [FLAT, SMALL, TILTED, LEANING]


def looks(usual):
    """Run a test in one look by default, and in the others among the slow tests."""
    cases = [pytest.param(one, marks=() if one == usual else pytest.mark.slow) for one in LOOKS]
    return pytest.mark.parametrize("look", cases, ids=str)


class Paper:
    """A page on which every length is in ems."""

    def __init__(self, look, width, height):
        self.look, self._em = look, look.size
        self.image = blank(round(width * self._em), round(height * self._em))
        self._pen = ImageDraw.Draw(self.image)

    def text(self, x, y, text, anchor="lm"):
        if text == "–":  # which one of the faces lacks
            left = x - {"l": 0, "m": 0.25, "r": 0.5}[anchor[0]]
            self.rule(left, y, left + 0.5, y)
            return
        face = FACES[self.look.face](self._em)
        self._pen.text((x * self._em, y * self._em), text, "black", face, anchor)

    def lines(self, x, y, lines):
        at = round(x * self._em), round(y * self._em)
        write(self.image, at, lines, self._em, face=FACES[self.look.face])

    def rule(self, *ends):
        self._pen.line([end * self._em for end in ends], "black", 2)

    def reverse(self, *box):
        """Make a part of the page light type on a dark band."""
        box = tuple(round(edge * self._em) for edge in box)
        self.image.paste(self.image.crop(box).point(lambda value: 255 - 0.8 * value), box)

    def rows(self, xs, y, rows, pitch=1.8):
        """Cells with no rules: the first starts at its x, and the others end at theirs."""
        for r, row in enumerate(rows):
            for c, (x, text) in enumerate(zip(xs, row, strict=True)):
                self.text(x, y + (r + 0.5) * pitch, text, "rm" if c else "lm")

    def boxed(self, x, y, cells, width=7, pitch=2):
        for cell in cells:
            left, right = x + cell.columns.start * width, x + cell.columns.stop * width
            top, bottom = y + cell.rows.start * pitch, y + cell.rows.stop * pitch
            self.rule(left, top, right, top, right, bottom, left, bottom, left, top)
            self.text((left + right) / 2, (top + bottom) / 2, cell.text, "mm")

    def captured(self):
        """As a scanner or a camera would give it."""
        image = self.image
        if self.look.lean:
            (width, height), inset = image.size, self.look.lean * image.width / 2
            flat = np.float32([(0, 0), (width, 0), (width, height), (0, height)])
            seen = flat + np.float32([(inset, 0), (-inset, inset / 2), (0, -inset / 2), (0, 0)])
            matrix = cv2.getPerspectiveTransform(flat, seen)
            pixels = cv2.warpPerspective(
                np.asarray(image), matrix, image.size, borderValue=(255,) * 3
            )
            image = Image.fromarray(pixels)
        image = image.rotate(self.look.tilt, Image.Resampling.BICUBIC, True, fillcolor="white")
        return shade(image, 0.7) if self.look.lean else image


def cells_of(rows):
    """Of rows whose cells are each a text, or a text with the rows and columns that it spans."""

    def tag(cell):
        text, down, across = (cell, 1, 1) if isinstance(cell, str) else cell
        return f'<td rowspan="{down}" colspan="{across}">{text}</td>'

    return grid.parse("".join(f"<tr>{''.join(map(tag, row))}</tr>" for row in rows))


def tables_in(page):
    """Each as the rows that `cells_of` takes, with one kind of dash."""

    def written(cell):
        text, spans = re.sub("[-—−]", "–", unescape(cell.text)), (len(cell.rows), len(cell.columns))
        return text if spans == (1, 1) else (text, *spans)

    tables = [grid.parse(block["content"]) for block in page["blocks"] if block["type"] == "table"]
    return [
        [[written(c) for c in cells if c.rows.start == r] for r in range(cells[-1].rows.start + 1)]
        for cells in tables
    ]


def rows_in(page):
    """The text of each table row, and of each line of the other blocks, without its spaces."""
    text = "\n".join(block["content"].replace("</tr>", "\n") for block in page["blocks"])
    return [
        row for line in re.sub("<.*?>", "", text).splitlines() if (row := "".join(line.split()))
    ]
