"""A page from its PDF's text layer, with the help of an OCR for what that does not hold."""

from typing import Any

import numpy as np

from engines.ocr.quads import corners
from engines.pdf import PdfParams
from engines.pdf.assembly import assemble
from engines.pdf.documents import PdfFile
from engines.pdf.layer.content import Layer
from spillgate.result import Array, Result


def from_text_layer(document: PdfFile, number: int, params: PdfParams) -> Result | None:
    """The `page`; or the image of what is `unread`, to be read and sent back as `params.read`.

    None if the layer holds nothing that can be trusted.
    """
    layer = document.layer(number)
    if not layer.runs:
        return None
    if layer.unread and params.read is None:
        return Result({"unread": _only_unread(document.render(number), layer)})
    read: Any = params.read
    page = assemble(layer, params.level, params.direction, read)
    if not params.typography:
        page.pop("typography", None)
    return Result({"image": document.render(number)} if params.image else {}, {"page": page})


def _only_unread(image: Array, layer: Layer) -> Array:
    """At the page's own size, so that the OCR's boxes need no moving. It skips blank paper."""
    shown = np.full_like(image, 255)
    for box in layer.unread:
        left, top, right, bottom = layer.frame.bbox(corners(*box))
        shown[top:bottom, left:right] = image[top:bottom, left:right]
    return shown
