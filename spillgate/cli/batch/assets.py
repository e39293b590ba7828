"""The pictures beside a document: its figures, and its pages with their boxes drawn on."""

import base64
import io
import os
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image, ImageDraw

from spillgate.cli.batch import files
from spillgate.documents import escaping
from spillgate.documents.page import Style

Page = dict[str, Any]

LINE_COLOUR, BLOCK_COLOUR = (13, 148, 136), (217, 70, 30)
_FIGURE = re.compile(r"(?<!\\)!\[([a-z]+)\]\(\1-(\d+)-(\d+)-(\d+)-(\d+)\.png\)")


def save(
    page: Page, image_url: str, target: Path, figures: bool, boxes: bool, style: Style = "pages"
) -> None:
    """Write a page's pictures. In the style `pages`, also point its Markdown at them."""
    image = Image.open(io.BytesIO(base64.b64decode(image_url.partition(",")[2])), formats=["JPEG"])
    scale = image.width / page["width"]  # a very large page's image comes reduced
    folder, number = folder_of(target), int(page["page"])

    def cut(kind: str, *corners: str) -> str:
        left, top, right, bottom = (round(int(corner) * scale) for corner in corners)
        name = f"page-{number}-{kind}-{'-'.join(corners)}.png"
        _write(image.crop((left, top, max(right, left + 1), max(bottom, top + 1))), folder / name)
        return f"![{kind}]({quote(os.fsencode(folder.name))}/{name})"

    if figures and style == "document":
        for block in filter(partial(_is_picture, page), page.get("blocks") or ()):
            cut(block["type"], *map(str, block["bbox"]))
    elif figures and "markdown" in page:
        page["markdown"] = _FIGURE.sub(lambda link: cut(*link.groups()), page["markdown"])
    if boxes:
        _write(_with_boxes(image, page, scale), folder / f"page-{number}-boxes.jpg")


def folder_of(target: Path) -> Path:
    return target.with_suffix(files.ASSETS)


def has_boxes(target: Path) -> bool:
    return any(folder_of(target).glob("page-*-boxes.jpg"))


def _is_picture(page: Page, block: Page) -> bool:
    """Whether a whole document may link it, which a vision model's own Markdown does not."""
    if block["type"] == "formula":
        return escaping.displayed(block["content"]) not in (page.get("markdown") or "")
    return block["type"] in ("figure", "seal")


def _with_boxes(image: Image.Image, page: Page, scale: float) -> Image.Image:
    image = image.convert("RGB")
    pen, width = ImageDraw.Draw(image, "RGBA"), max(1, round(min(image.size) / 600))
    for line in page.get("lines", ()):
        corners = [(x * scale, y * scale) for x, y in line["polygon"]]
        pen.polygon(corners, (*LINE_COLOUR, 36))
        pen.line([*corners, corners[0]], LINE_COLOUR, width)
    for block in page.get("blocks", ()):
        left, top, right, bottom = (edge * scale for edge in block["bbox"])
        pen.rectangle((left, top, right, bottom), outline=BLOCK_COLOUR, width=width + 1)
        size = 8 + 4 * width
        pen.text((left, max(top - size - width, 0)), block["type"], BLOCK_COLOUR, font_size=size)
    return image


def _write(image: Image.Image, path: Path) -> None:
    file = io.BytesIO()
    image.save(file, "PNG" if path.suffix == ".png" else "JPEG", quality=90)
    files.write(path, file.getvalue())
