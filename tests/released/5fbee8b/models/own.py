"""A user's models, as the release's docs/adding-a-model.md has them written. Never update these."""

import time
from pathlib import Path
from typing import ClassVar

import numpy as np
from spillgate.opencv import cv2
from spillgate.page import Direction, Level, Page

from engines.model import Fields, Input, Job, Model, Result
from spillgate import Code, SpillgateError
from spillgate.signature import PICTURE, PICTURE_AND_MASK, Signature

UNREADABLE = 13
ENDLESS = 99


class ReaderOptions(Fields):
    journal: Path | None = None
    endless_from: int = 256


class ReaderParams(Fields):
    """All that the release sends to a reader. Any other parameter is an error."""

    level: Level = "min"
    direction: Direction = "auto"
    language: str | None = None
    custom_prompt: str | None = None
    image_name: str | None = None
    image_background: str | None = None
    historical_context: str | None = None
    artistic_notes: str | None = None


class Reader(Model):
    """Reads a page of one grey as that grey's number, and notes the number in its journal."""

    inputs = PICTURE
    Options = ReaderOptions
    Params = ReaderParams

    def example(self):
        return {"image": np.zeros((8, 8, 3), np.uint8)}

    def run(self, job: Job) -> Result:
        image = job.tensors["image"]
        grey, (height, width, _) = int(image[0, 0, 0]), image.shape
        if self.options.journal:
            with self.options.journal.open("a") as journal:
                journal.write(f"{grey}\n")
        if grey == UNREADABLE:
            raise SpillgateError(Code.INVALID_REQUEST, "this page cannot be read")
        while grey == ENDLESS or grey >= self.options.endless_from:
            job.check()
            time.sleep(0.005)
        text, box = f"灰 {grey}", [0, 0, width, height]
        corners = [[0, 0], [width, 0], [width, height], [0, height]]
        page = Page(
            width=width,
            height=height,
            text=text,
            model=self.setup.name,
            lines=[{"text": text, "bbox": box, "polygon": corners, "confidence": 0.5}],
            warnings=[],
        )
        if job.params.level != "min":
            page["blocks"] = [{"type": "title", "content": text, "bbox": box}]
            page["markdown"] = f"# {text}"
        if job.params.level == "max":
            page["regions"] = [{"type": "seal", "text": text, "bbox": box}]
        return Result(data={**page, "asked": job.params.model_dump(exclude_unset=True)})


class Proofreader(Reader):
    """A reader whose own attributes have names that `Model` did not use."""

    role = "assistant"  # in a chat
    levels = 4  # of grey

    def __init__(self, setup):
        super().__init__(setup)
        self.outputs = []  # what it has written

    def fingerprint(self, image):
        return int(image[0, 0, 0]) * self.levels // 256

    def run(self, job: Job) -> Result:
        page = super().run(job).data
        shade = self.fingerprint(job.tensors["image"])
        self.outputs.append(f"{self.role}: shade {shade} of {self.levels}")
        return Result(data=page | {"text": self.outputs[-1]})


class Inpainter(Model):
    """Fills the mask with red. It takes no parameters."""

    inputs: ClassVar[Signature] = {**PICTURE_AND_MASK, "mask": Input("uint8", ("H", "W"))}

    def example(self):
        return {"image": np.zeros((8, 8, 3), np.uint8), "mask": np.zeros((8, 8), np.uint8)}

    def run(self, job: Job) -> Result:
        image, mask = job.tensors["image"].copy(), job.tensors["mask"]
        image[mask > 0] = 255, 0, 0
        return Result({"image": image}, {"filled": cv2.countNonZero(mask)})
