"""A page as the OCR models return it, and a document of pages.

These are plain dictionaries, since they travel as msgpack and end as JSON. Every coordinate
is in the pixels of the image as a viewer shows it, whichever way its text runs.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NotRequired, TypedDict

# Ranges of pages, such as 1-3,7,10-
PAGES_PATTERN = r"^ *[0-9]{1,9} *(- *([0-9]{1,9})? *)?(, *[0-9]{1,9} *(- *([0-9]{1,9})? *)?){0,99}$"

Level = Literal["min", "middle", "max"]
Direction = Literal["auto", "horizontal", "vertical"]
BBox = list[int]  # left, top, right, bottom
BlockType = Literal[
    "title", "text", "table", "formula", "figure", "caption", "seal", "header", "footer"
]


class Line(TypedDict):
    text: str
    bbox: BBox
    polygon: list[list[int]]  # four corners, clockwise from the top left of the upright page
    confidence: float


class Block(TypedDict):
    """`content` is text, except HTML in a table, and LaTeX in a formula that a model read."""

    type: BlockType
    content: str
    bbox: BBox


class Region(TypedDict):
    type: Literal["figure", "inscription", "seal"]
    text: str
    description: NotRequired[str]  # from a vision language model; empty but for a figure
    bbox: BBox


class Entity(TypedDict):
    type: Literal["inscription", "seal", "located"]
    text: str
    confidence: float | None  # None where the model gives none
    bbox: BBox


class Page(TypedDict):
    """Lines and blocks are in reading order. `warnings` name what could not be read."""

    page: NotRequired[int]  # from 1; an engine sees one image, so its caller numbers the pages
    width: int
    height: int
    text: str
    model: str
    lines: list[Line]
    warnings: list[str]
    profile: NotRequired[str]  # from `structure`
    blocks: NotRequired[list[Block]]  # at the levels middle and max
    markdown: NotRequired[str]  # at the levels middle and max
    regions: NotRequired[list[Region]]  # at the level max
    entities: NotRequired[list[Entity]]  # at the level max, from a vision language model


class Document(TypedDict):
    text: str
    pages: list[Page]


def joined(pages: Iterable[Mapping[str, Any]], key: str) -> str:
    """The pages' `text` or `markdown`. A page without Markdown gives its text."""
    return "\n\n".join(filter(None, (page.get(key, page.get("text")) for page in pages)))


def as_file(pages: Iterable[Mapping[str, Any]], key: str) -> str:
    """The same as a file's content, with a line in the place of each page that failed."""
    shown = (
        {"text": f"[page {page['page']} was not read: {page['error']['code']}]"}
        if "error" in page
        else page
        for page in pages
    )
    text = joined(shown, key)
    return text and text + "\n"
