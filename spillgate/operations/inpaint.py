"""Inpainting: cut the picture into jobs, run them, and paste their fills."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from spillgate.client.calls import JobOptions
from spillgate.operations.crops import EMPTY_MASK, Inpainting, InpaintOptions
from spillgate.operations.resources import Calls, Deadline, Resources
from spillgate.result import Array


class Masked(NamedTuple):
    image: Array
    mask: Array
    options: InpaintOptions | Mapping[str, Any] | None = None
    in_place: bool = False  # the image may be written over


class Inpainted(NamedTuple):
    image: Array
    model: str
    warning: str | None


async def inpaint(
    client: Calls,
    given: Masked | Callable[[], Awaitable[Masked]],
    model: str | None,
    job: JobOptions,
    resources: Resources,
) -> Inpainted:
    """Without a `model`, the server's own fills it.

    `given` may be a function that fetches the input, which is called only if the model would
    take a job: a refusal then costs no upload and no decoding.
    """
    with Deadline(job.get("timeout")) as deadline:
        setup = await client.check(model, deadline.left)
        image, mask, options, in_place = given if isinstance(given, Masked) else await given()
        cut = partial(Inpainting, widen=setup["widen_crops"], parameters=setup.get("parameters"))
        work = await resources.off_loop("decode", cut, image, mask, options, setup["model"])
        del mask  # it has made its own
        job = {**job, "timeout": deadline.left}
        fills = await client.infer_many(work.model, work.inputs, work.params, **job)
    resources.note(fills)
    filled = await resources.off_loop("encode", partial(work.compose, in_place=in_place), fills)
    return Inpainted(filled, work.model, None if fills else EMPTY_MASK)
