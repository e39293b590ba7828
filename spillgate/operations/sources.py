"""A file as a sequence of page images. A PDF's and a TIFF's are made by the `pdf` engines."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile

from gateway.http.budget import MemoryReservation
from gateway.services import Services
from shm import release
from spillgate import Code, SpillgateError
from spillgate.client.calls import JobOptions
from spillgate.pictures import is_pdf, open_picture, read_picture
from spillgate.pictures.decoding import decoding
from spillgate.result import Array


class Source(Protocol):
    count: int
    page_bytes: int  # what each page takes while it is in flight, beyond what is reserved

    async def image(self, number: int) -> Array: ...


class _Picture:
    count = 1
    page_bytes = 0

    def __init__(self, services: Services, picture: Image.Image) -> None:
        self._services = services
        self._picture = picture

    async def image(self, number: int) -> Array:
        return await self._services.off_loop(self._decode)

    def _decode(self) -> Array:
        with self._picture as picture:
            return read_picture(picture).flattened()


class _Paged:
    count = 0
    page_bytes = 12 << 20  # A4, as it is rendered

    def __init__(self, services: Services, file: Array, options: JobOptions) -> None:
        self._client = services.client
        self._inputs = {"file": file}
        # A page costs the same to render whatever the size of its file.
        self._options: JobOptions = {**options, "cost": 4.0, "admitted": True}

    async def open(self) -> None:
        self.count = (await self._client.infer("pdf", self._inputs, **self._options)).data["pages"]

    async def image(self, number: int) -> Array:
        page = await self._client.infer("pdf", self._inputs, {"page": number}, **self._options)
        return page.tensors["image"]


@asynccontextmanager
async def open_source(
    services: Services, data: bytes, memory: MemoryReservation, options: JobOptions
) -> AsyncIterator[Source]:
    if not is_pdf(data) and (picture := await services.off_loop(_single, services, data)):
        memory.take(picture.width * picture.height * 4)
        yield _Picture(services, picture)
        return
    # Copied once into shared memory, where every page's job links to it.
    file = await services.client.empty([len(data)])
    try:
        await services.off_loop(np.copyto, file, np.frombuffer(data, np.uint8))
        del data
        paged = _Paged(services, file, options)
        await paged.open()
        yield paged
    finally:
        release(file)


def _single(services: Services, data: bytes) -> Image.Image | None:
    picture = open_picture(data, services.max_pixels, "the file")
    with decoding("the file"):
        return None if isinstance(picture, TiffImageFile) and picture.is_animated else picture


def select(pages: str | None, count: int, limit: int) -> list[int]:
    """The numbers that a range such as `1-3,7,10-` picks, in the document's order."""
    spans = []
    for part in (pages or "1-").split(","):
        first, dash, last = part.partition("-")
        start = int(first)
        end = int(last) if last.strip() else count if dash else start
        if not 1 <= start <= end <= count:
            text = f"pages={part.strip()} is not a range within the document, which has {count}"
            raise SpillgateError(Code.INVALID_REQUEST, text)
        spans.append(range(start, min(end, start + limit) + 1))
    numbers = sorted({number for span in spans for number in span})
    if len(numbers) > limit:
        text = f"the document has {count} pages, and {limit} can be read at once (limits.pages)"
        raise SpillgateError(Code.IMAGE_TOO_LARGE, f"{text}; choose some with `pages`")
    return numbers
