"""POST /v1/ocr"""

import asyncio
from collections import deque
from typing import Literal

import msgspec
from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from gateway.http.bodies import read_upload
from gateway.http.context import REQUEST_CONTEXT, RequestContext
from gateway.http.openapi import FILE, described
from gateway.http.parsing import parse_query
from gateway.http.replies import json_reply
from spillgate import Code, SpillgateError
from spillgate.documents.page import PAGES_PATTERN, Direction, Level, as_file, joined
from spillgate.operations import read as paging
from spillgate.operations.read import Page, Reader
from spillgate.operations.read_options import ReadOptions
from spillgate.operations.sources import Source, open_source, select

routes = web.RouteTableDef()

NDJSON = "application/x-ndjson"
# With images, no more pages than this wait behind a slow one.
MOST_HELD = 32


class OcrQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    level: Level = "min"
    format: Literal["json", "text", "markdown"] = "json"
    direction: Direction = "auto"
    pages: str | None = Field(None, pattern=PAGES_PATTERN, description="Such as 1-3,7,10-")
    model: str | None = Field(None, max_length=64, description="In place of the level's own")
    images: bool = Field(False, description="Give each page an `image`, a data URL. NDJSON only.")


@routes.post("/v1/ocr")
@described(query=OcrQuery, content=FILE)
async def ocr(request: web.Request) -> web.StreamResponse:
    """Read an image, a PDF or a multi-page TIFF.

    The file is the body, or the multipart field `file`. With `Accept: application/x-ndjson`,
    pages are streamed in order, one to a line.
    """
    ctx = request[REQUEST_CONTEXT]
    query = parse_query(OcrQuery, request)
    streamed = NDJSON in request.headers.get("Accept", "")
    if query.images and not streamed:
        raise SpillgateError(Code.INVALID_REQUEST, f"images=true needs `Accept: {NDJSON}`")
    wish = ReadOptions(query.level, query.model, query.direction)
    model = wish.choose((await ctx.services.plan()).models)
    window = (await ctx.client.check(model))["capacity"] + paging.AHEAD
    options = ctx.job_options
    reader = Reader(ctx.client, model, wish, options, window, asyncio.Semaphore(window))
    if query.images:
        reader.picture = lambda image: ctx.services.off_loop(paging.data_url, image)
    data = await read_upload(ctx)
    async with open_source(ctx.services, data, ctx.memory, options) as source:
        del data
        numbers = select(query.pages, source.count, ctx.settings.limits.pages)
        ctx.memory.take(source.page_bytes * min(window, len(numbers)))
        headers = {"X-Model": model, "X-Pages": str(len(numbers))}
        if streamed:
            return await _stream(ctx, reader, source, numbers, headers)
        pages: list[Page] = []

        async def keep(page: Page) -> None:
            pages.append(page)

        await reader.read(source, numbers, keep)
    pages.sort(key=lambda page: page["page"])
    paging.raise_if_all_failed(pages)
    ctx.timings |= reader.timings
    reply = await ctx.off_loop("encode", _render, pages, query.format)
    reply.headers.update(headers)
    return reply


def _render(pages: list[Page], kind: str) -> web.Response:
    if kind == "json":
        return json_reply({"text": joined(pages, "text"), "pages": pages})
    failed = sum("error" in page for page in pages)
    return web.Response(
        text=as_file(pages, kind),
        content_type="text/plain" if kind == "text" else "text/markdown",
        headers={"X-Warning": f"{failed} of the pages could not be read"} if failed else {},
    )


async def _stream(
    ctx: RequestContext, reader: Reader, source: Source, numbers: list[int], headers: dict[str, str]
) -> web.StreamResponse:
    headers |= {"Content-Type": NDJSON, "X-Accel-Buffering": "no"}
    reply = web.StreamResponse(headers=headers)
    due, ready, writing = deque(numbers), dict[int, Page](), asyncio.Condition()

    async def send(line: Page) -> None:
        await reply.prepare(ctx.request)
        await reply.write(msgspec.json.encode(line) + b"\n")

    async def on_page(page: Page) -> None:
        if len(numbers) == 1:
            paging.raise_if_all_failed([page])
        ready[page["page"]] = page
        async with writing:
            while due and due[0] in ready:
                await send(ready.pop(due.popleft()))
            writing.notify_all()
            if reader.picture:
                await writing.wait_for(lambda: len(ready) < MOST_HELD)

    if len(numbers) > 1:  # so that the caller learns X-Pages at once
        await reply.prepare(ctx.request)
    try:
        await reader.read(source, numbers, on_page)
    except SpillgateError as error:
        if not reply.prepared:
            raise
        for number in due:  # too late for a status, so each page says what became of it
            await send(ready.get(number) or paging.failed_page(number, error))
    await reply.write_eof()
    return reply
