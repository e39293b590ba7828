"""Straighten a scanned page. docs/adding-a-model.md walks through this file."""

from typing import ClassVar

import numpy as np
from PIL import Image
from pydantic import Field

from engines.model import Fields, Input, Job, Model, Result
from spillgate.result import Array
from spillgate.signature import Signature


class DeskewOptions(Fields):
    step_degrees: float = Field(0.5, ge=0.05, le=5)


class DeskewParams(Fields):
    max_degrees: float = Field(10, gt=0, le=45)


class Deskew(Model):
    inputs: ClassVar[Signature] = {"image": Input("uint8", ("H", "W", 3))}
    Options = DeskewOptions
    Params = DeskewParams

    def example(self) -> dict[str, Array]:
        page = np.full((512, 512, 3), 255, np.uint8)
        page[64:448:32, 64:448] = 0
        return {"image": page}

    def run(self, job: Job) -> Result:
        page = Image.fromarray(job.tensors["image"])
        small = page.convert("L")
        small.thumbnail((600, 600))

        def contrast(degrees: float) -> float:
            """Level lines of text make some rows dark, and leave the others light."""
            job.check()
            return float(np.asarray(small.rotate(degrees, fillcolor=255)).mean(axis=1).var())

        step = self.options.step_degrees
        steps = int(job.params.max_degrees / step)
        degrees = max(sorted((n * step for n in range(-steps, steps + 1)), key=abs), key=contrast)
        level = page.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white")
        return Result({"image": np.asarray(level)}, {"degrees": degrees})
