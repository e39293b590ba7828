"""The model `cv2`: OpenCV's inpainting, which needs no weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from engines.model import Fields, Job, Model, Result, Unavailable
from spillgate.result import Array
from spillgate.signature import PICTURE, PICTURE_AND_MASK


class OpenCVParams(Fields):
    cv2_flag: Literal["INPAINT_NS", "INPAINT_TELEA"] = "INPAINT_NS"
    cv2_radius: int = Field(4, ge=-(2**31), lt=2**31)  # OpenCV clamps it to 1..100


class OpenCV(Model):
    role = "inpaint"
    inputs = PICTURE_AND_MASK
    outputs = PICTURE
    Params = OpenCVParams
    requires = ("cv2",)
    memory_mb = 150

    def weights_to_copy(self) -> Mapping[str, Path]:
        return {}

    def fingerprint_files(self) -> Sequence[Path]:
        return ()

    def load(self) -> None:
        import cv2

        cv2.setNumThreads(1)
        self._cv2 = cv2

    def example(self) -> dict[str, Array]:
        mask = np.zeros((256, 256), np.uint8)
        mask[112:144, 64:192] = 255
        return {"image": np.full((256, 256, 3), 128, np.uint8), "mask": mask}

    def known_answer(self) -> str:
        import cv2

        image, mask = np.full((32, 32, 3), 128, np.uint8), np.zeros((32, 32), np.uint8)
        image[12:20, 12:20], mask[12:20, 12:20] = 0, 255
        if np.abs(cv2.inpaint(image, mask, 4, cv2.INPAINT_NS) - 128.0).max() > 2:
            raise Unavailable("OpenCV did not fill a hole in a plain grey", "Install it again.")
        return "it fills a hole in a plain grey with that grey"

    def run(self, job: Job) -> Result:
        image, mask = job.tensors["image"], job.tensors["mask"]
        # Each channel is filled on its own, so RGB gives the same pixels as BGR.
        flag = getattr(self._cv2, job.params.cv2_flag)
        return Result({"image": self._cv2.inpaint(image, mask, job.params.cv2_radius, flag)})
