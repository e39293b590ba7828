"""Read a picture whose pixels are not square, such as a fax.

The model sees it stretched to its true shape. Its page is then given in the file's own pixels,
as every page is, so that a caller can cut a box from the picture that it sent.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from spillgate.operations.resources import Resources
from spillgate.pictures.opencv import cv2
from spillgate.result import Array

Page = dict[str, Any]
Ocr = Callable[[Array], Awaitable[Page]]

# Stretching stops here, or at the picture's own size; past that the finer axis shrinks instead.
MOST_PIXELS = 16e6
_BOXED = ("lines", "blocks", "regions", "entities")
_PICTURE = re.compile(r"(?<!\\)(!\[([a-z]+)\]\(\2-)(\d+-\d+-\d+-\d+)(?=\.png\))")
_BOX = re.compile(r"(?<=\[)\d+(?:, \d+){3}(?=\])")


async def read_square(ocr: Ocr, image: Array, aspect: float, resources: Resources) -> Page:
    """`aspect` is a pixel's height over its width."""
    if aspect == 1:
        return await ocr(image)
    size = square_size(image, aspect, resources.max_pixels)
    page = await ocr(await resources.off_loop("decode", _resized, image, size))
    return _scaled(page, size, (image.shape[1], image.shape[0]))


def extra_bytes(image: Array, aspect: float, max_pixels: float) -> int:
    """What the stretched copy takes."""
    width, height = square_size(image, aspect, max_pixels)
    return 0 if aspect == 1 else 3 * width * height


def square_size(image: Array, aspect: float, max_pixels: float) -> tuple[int, int]:
    """A picture within the limit stays within it."""
    rows, columns = image.shape[:2]
    width, height = columns * max(1, 1 / aspect), rows * max(1, aspect)
    most = min(max_pixels, max(MOST_PIXELS, rows * columns))
    scale = min(1, (most / (width * height)) ** 0.5)
    across, down = (max(1, min(int(side * scale), int(most))) for side in (width, height))
    return across, down


def _resized(image: Array, size: tuple[int, int]) -> Array:
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def _scaled(page: Page, seen: tuple[int, int], size: tuple[int, int]) -> Page:
    """A page that was read at the size `seen`, with every box for `size`."""

    def points(values: Sequence[float]) -> list[int]:
        return [round(value * size[n % 2] / seen[n % 2]) for n, value in enumerate(values)]

    def box(edges: Sequence[float]) -> list[int]:
        """Outwards, so that it still holds its ink and is never empty."""
        near = [edge * size[n] // seen[n] for n, edge in enumerate(edges[:2])]
        far = [-(-edge * size[n] // seen[n]) for n, edge in enumerate(edges[2:])]
        return [*map(int, near + far)]

    def written(text: str, separator: str) -> str:
        return separator.join(map(str, box([*map(int, text.split(separator))])))

    def moved(part: Page) -> Page:
        outline = {"polygon": [*map(points, part["polygon"])]} if part.get("polygon") else {}
        return part | outline | ({"bbox": box(part["bbox"])} if part.get("bbox") else {})

    page = page | {key: [*map(moved, page[key])] for key in _BOXED if page.get(key)}
    if markdown := page.get("markdown"):
        page["markdown"] = _PICTURE.sub(lambda link: link[1] + written(link[3], "-"), markdown)
    if warnings := page.get("warnings"):
        page["warnings"] = [_BOX.sub(lambda b: written(b[0], ", "), str(w)) for w in warnings]
    return page | {"width": size[0], "height": size[1]}
