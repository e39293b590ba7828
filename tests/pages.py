"""Pages drawn for tests: RGB, black on white, in Chinese or English."""

from collections.abc import Iterable, Sequence
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.standins import paddle


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(paddle.font(), size)


def blank(width: int, height: int) -> Image.Image:
    return Image.new("RGB", (width, height), "white")


def write(
    page: Image.Image,
    at: tuple[int, int],
    lines: Iterable[str],
    size: int = 28,
    leading=1.5,
    face=font,
) -> list[tuple[int, int, int, int]]:
    """Write lines downwards from a top left corner, and return the box of each one's ink."""
    pen, boxes = ImageDraw.Draw(page), []
    for row, line in enumerate(lines):
        corner = at[0], at[1] + round(row * size * leading)
        pen.text(corner, line, "black", face(size))
        boxes.append(pen.textbbox(corner, line, face(size)))
    return boxes


def write_vertically(
    page: Image.Image, at: tuple[int, int], lines: Iterable[str], size: int = 32, leading=1.7
) -> None:
    """Write lines from top to bottom, and leftwards from a top right corner."""
    for column, line in enumerate(lines):
        write(page, (at[0] - size - round(column * size * leading), at[1]), line, size, 1.05)


def rule_table(
    page: Image.Image,
    at: tuple[int, int],
    rows: Sequence[Sequence[str]],
    cell: tuple[int, int] = (200, 56),
    size: int = 24,
) -> None:
    """Draw a table with ruled cells from a top left corner."""
    pen = ImageDraw.Draw(page)
    for r, row in enumerate(rows):
        for c, text in enumerate(row):
            x, y = at[0] + c * cell[0], at[1] + r * cell[1]
            pen.rectangle((x, y, x + cell[0], y + cell[1]), outline="black", width=2)
            pen.text((x + cell[0] / 2, y + cell[1] / 2), text, "black", font(size), "mm")


def draw_lines(lines: list[str], size: int = 32) -> Image.Image:
    """A page just large enough for its lines and a margin."""
    width = max((font(size).getlength(line) for line in lines), default=0)
    page = blank(round(width) + 2 * size, round((len(lines) * 1.5 + 2) * size))
    write(page, (size, size), lines, size)
    return page


def draw_seal(rim: str, middle: str, side: int = 480) -> Image.Image:
    """A round red seal, with one line bent along the top of its rim and one straight."""
    seal, size = blank(side, side), side // 9
    ImageDraw.Draw(seal).ellipse((8, 8, side - 8, side - 8), outline="red", width=8)
    for n, character in enumerate(rim):
        layer = Image.new("L", seal.size)
        ImageDraw.Draw(layer).text((side / 2, size * 1.1), character, 255, font(size), "mm")
        angle = ((len(rim) - 1) / 2 - n) * 19
        seal.paste("red", mask=layer.rotate(angle, Image.Resampling.BICUBIC))
    ImageDraw.Draw(seal).text((side / 2, side * 0.68), middle, "red", font(size), "mm")
    return seal


def bend(page: Image.Image, sag) -> Image.Image:
    """Lower each point by `sag(x, y)` pixels, where x and y run from 0 to 1 over the page."""
    xs, ys = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in page.size))
    lowered = (ys - sag(xs / page.width, ys / page.height)).astype(np.float32)
    bent = cv2.remap(np.asarray(page), xs, lowered, cv2.INTER_CUBIC, borderValue=(255,) * 3)
    return Image.fromarray(bent)


def shade(page: Image.Image, darkest: float) -> Image.Image:
    """Lit from the left, so that the right edge keeps only this share of its brightness."""
    light = np.linspace(1, darkest, page.width)[:, None]
    return Image.fromarray((np.asarray(page) * light).astype(np.uint8))
