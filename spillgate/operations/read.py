"""Each page is a job. A few are in flight at a time, so memory does not grow with a document."""

import asyncio
import io
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pybase64
from PIL import Image

from spillgate import AsyncClient, Code, SpillgateError
from spillgate.client.calls import JobOptions
from spillgate.operations.read_options import ReadOptions
from spillgate.operations.sources import Source
from spillgate.result import Array

Page = dict[str, Any]

# Pages that wait in the queue beyond what the engines hold. They let an engine start its next
# at once, and give the scheduler something to spill.
AHEAD = 2
# These are no page's fault, and the pages after it would meet them too.
NOT_THE_PAGES = (
    *(Code.BROKER_UNAVAILABLE, Code.MODEL_UNAVAILABLE, Code.OVERLOADED),
    *(Code.CANCELLED, Code.SHUTTING_DOWN),
)
# A page's picture is reduced to fit these. The side is JPEG's limit.
PICTURE_PIXELS, PICTURE_SIDE = 25e6, 65_500


@dataclass
class Reader:
    client: AsyncClient
    model: str
    wish: ReadOptions
    options: JobOptions
    window: int
    slots: asyncio.Semaphore
    elsewhere: Callable[[], int] = lambda: 0  # pages that its caller will send by other readers
    picture: Callable[[Array], Awaitable[str]] | None = None  # makes each page's `image`
    timings: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # summed

    async def read(
        self, source: Source, numbers: Sequence[int], on_page: Callable[[Page], Awaitable[None]]
    ) -> None:
        """Call `on_page` for each page as it ends. One that fails has an `error`."""
        upcoming, unsent = iter(numbers), len(numbers)
        options: JobOptions = {**self.options}
        if len(numbers) > 1:
            options["priority"] = "bulk"

        async def read_one(number: int) -> Page:
            nonlocal unsent
            started = time.monotonic()
            try:
                image = await source.image(number)
            finally:
                unsent -= 1
            self.timings["decode"] += time.monotonic() - started
            job: JobOptions = {**options, "backlog": unsent + self.elsewhere()}
            options["admitted"] = True  # a document is refused at its first page, or not at all
            result = await self.client.infer(
                self.model, {"image": image}, self.wish.params(self.model), **job
            )
            self.timings["queue"] += result.waiting
            self.timings["model"] += result.running
            page = {"page": number, **result.data}
            if self.picture:
                page["image"] = await self.picture(image)
            return page

        async def work() -> None:
            for number in upcoming:
                try:
                    async with self.slots:
                        page = await read_one(number)
                except SpillgateError as error:
                    if error.code in NOT_THE_PAGES:
                        raise
                    page = failed_page(number, error)
                await on_page(page)

        await together(work() for _ in range(min(self.window, len(numbers))))


def data_url(image: Array) -> str:
    """The image that a model read, as a JPEG, for a client that cannot render the file itself."""
    picture, file = Image.fromarray(image), io.BytesIO()
    width, height = picture.size
    scale = min((PICTURE_PIXELS / (width * height)) ** 0.5, PICTURE_SIDE / max(width, height))
    picture.thumbnail((max(1, width * scale), max(1, height * scale)))
    picture.save(file, "JPEG", quality=90)
    return "data:image/jpeg;base64," + pybase64.b64encode_as_string(file.getbuffer())


def failed_page(number: int, error: SpillgateError) -> Page:
    fault = {"code": error.code, "message": error.message}
    return {"page": number, "text": "", "lines": [], "warnings": [], "error": fault}


def raise_if_all_failed(pages: Sequence[Page]) -> None:
    if all("error" in page for page in pages):
        raise SpillgateError(**pages[0]["error"])


async def together(steps: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run side by side. The first error cancels the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for step in steps:
                group.create_task(step)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
