"""A file as a sequence of pages. An engine renders a PDF's or a TIFF's, or gives their text."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, Protocol

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile

from shm import release
from spillgate.catalog import Catalog
from spillgate.client import AsyncClient
from spillgate.client.calls import JobOptions
from spillgate.errors import Code, SpillgateError
from spillgate.operations.resources import Resources
from spillgate.pictures import is_pdf, open_picture, read_picture
from spillgate.pictures.decoding import decoding
from spillgate.result import Array, Result

Ocr = Callable[[Array], Awaitable[dict[str, Any]]]


class Source(Protocol):
    count: int
    page_bytes: int  # what each page takes while it is in flight, beyond what is reserved

    async def read(self, number: int, ocr: Ocr) -> tuple[dict[str, Any], Array | None]:
        """The page, and its image unless none was needed. `ocr` is called for what needs it."""


class RendererUnavailable(SpillgateError):
    """`MODEL_UNAVAILABLE`, though not of the model that was asked for."""


class _Picture:
    count = 1
    page_bytes = 0

    def __init__(self, resources: Resources, picture: Image.Image) -> None:
        self._resources = resources
        self._picture = picture

    async def read(self, number: int, ocr: Ocr) -> tuple[dict[str, Any], Array | None]:
        image = await self._resources.off_loop("decode", self._decode)
        return await ocr(image), image

    def _decode(self) -> Array:
        with self._picture as picture:
            return read_picture(picture).flattened()


class _Paged:
    count = 0
    page_bytes = 12 << 20  # A4, as it is rendered

    def __init__(
        self,
        client: AsyncClient,
        catalog: Catalog,
        file: Array,
        job: JobOptions,
        params: Mapping[str, Any],
    ) -> None:
        self._client = client
        self._model = catalog.renderer()
        self._declared = catalog[self._model].parameters
        self._params = params
        self._offsets: list[int] | None = None  # so that no page is searched for from the first
        self._inputs = {"file": file}
        # A page costs the same to render whatever the size of its file.
        self._job: JobOptions = {**job, "cost": 4.0, "admitted": True}

    async def open(self) -> None:
        about = (await self._ask(find_offsets=True)).data
        self.count, self._offsets = about["pages"], about.get("offsets")

    async def read(self, number: int, ocr: Ocr) -> tuple[dict[str, Any], Array | None]:
        offset = {"offset": self._offsets[number - 1]} if self._offsets else {}
        answer = await self._ask(page=number, **offset)
        if "unread" in answer.tensors:
            answer = await self._ask(page=number, read=await ocr(answer.tensors.pop("unread")))
        if "page" in answer.data:
            return answer.data["page"], answer.tensors.get("image")
        page = {"source": "ocr", **await ocr(answer.tensors["image"])}
        if warnings := answer.data.get("warnings"):
            page["warnings"] = [*warnings, *page.get("warnings", ())]
        return page, answer.tensors["image"]

    async def _ask(self, **params: Any) -> Result:
        taken = {k: v for k, v in {**self._params, **params}.items() if k in self._declared}
        try:
            return await self._client.infer(self._model, self._inputs, taken, **self._job)
        except SpillgateError as error:
            if error.code == Code.MODEL_UNAVAILABLE:
                raise RendererUnavailable(*error.args) from None
            raise


@asynccontextmanager
async def open_source(
    client: AsyncClient,
    catalog: Catalog,
    data: bytes,
    job: JobOptions,
    resources: Resources,
    params: Mapping[str, Any],
) -> AsyncIterator[Source]:
    """`params` are for the renderer, which gets those that it declares."""
    if not is_pdf(data) and (
        picture := await resources.off_loop("decode", _single, data, resources.max_pixels)
    ):
        resources.reserve(picture.width * picture.height * 4)
        yield _Picture(resources, picture)
        return
    # Copied once into shared memory, where every page's job links to it.
    file = await client.empty([len(data)])
    try:
        await resources.off_loop("decode", np.copyto, file, np.frombuffer(data, np.uint8))
        del data
        paged = _Paged(client, catalog, file, job, params)
        await paged.open()
        yield paged
    finally:
        release(file)


def _single(data: bytes, max_pixels: float) -> Image.Image | None:
    picture = open_picture(data, max_pixels, "the file")
    with decoding("the file"):
        return None if isinstance(picture, TiffImageFile) and picture.is_animated else picture
