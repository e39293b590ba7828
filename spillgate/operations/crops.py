"""IOPaint's Crop and Resize: cut a picture into jobs, and put their fills back.

It is done on the caller's side, so only crops travel to an engine.
"""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from spillgate.catalog import declaration_of
from spillgate.errors import Code, SpillgateError
from spillgate.pictures.masks import on_black
from spillgate.pictures.opencv import cv2
from spillgate.result import Array, Result
from spillgate.signature import PICTURE_AND_MASK, check_inputs
from spillgate.validation import invalid

MAX_CROPS = 10_000
EMPTY_MASK = "the mask is empty, so the image is unchanged"
WIDEN_TO = 64
_FOR_MODELS = {"cv2_flag", "cv2_radius"}  # the other options are spent in cutting


class Cv2Flag(StrEnum):
    INPAINT_NS = "INPAINT_NS"
    INPAINT_TELEA = "INPAINT_TELEA"


class InpaintOptions(BaseModel):
    """IOPaint's fields, with its defaults. Like IOPaint, this ignores any others."""

    hd_strategy: str = Field("Crop", description="Crop, Resize; any other value acts as Original")
    hd_strategy_crop_trigger_size: int = 800
    hd_strategy_crop_margin: int = Field(128, ge=0)
    hd_strategy_resize_limit: int = Field(1280, ge=1)
    sd_keep_unmasked_area: bool = True
    cv2_flag: Cv2Flag = Cv2Flag.INPAINT_NS
    cv2_radius: int = Field(4, ge=-(2**31), lt=2**31)


class Box(NamedTuple):
    rows: slice
    columns: slice


class Inpainting:
    """One picture's work: send `inputs` to `model` with `params`, then `compose` the results.

    With `widen`, each crop grows to a multiple of 64 pixels, so that more of them share a batch.
    `parameters` are those that the model declares, where its name does not tell.
    """

    def __init__(
        self,
        image: Array,
        mask: Array,
        options: InpaintOptions | Mapping[str, Any] | None,
        model: str,
        *,
        widen: bool = False,
        parameters: Collection[str] | None = None,
    ) -> None:
        image, mask = np.asarray(image), np.asarray(mask)
        if mask.dtype == bool:
            mask = mask * np.uint8(255)
        check_inputs(model, PICTURE_AND_MASK, {"image": image, "mask": mask})
        try:
            self._options = options = InpaintOptions.model_validate(options or {})
        except ValidationError as error:
            raise invalid(error) from None
        self.model = model
        parameters = declaration_of(model).parameters if parameters is None else parameters
        self.params = options.model_dump(include=_FOR_MODELS & {*parameters})
        self.inputs: list[dict[str, Array]] = []
        self._image = image
        self._mask = mask = _binary(mask)
        self._crops: list[tuple[Box, Box]] = []

        longest = max(mask.shape)
        self._resized = (
            options.hd_strategy == "Resize" and longest > options.hd_strategy_resize_limit
        )
        if not cv2.countNonZero(mask):
            return
        if self._resized:
            ratio = options.hd_strategy_resize_limit / longest
            size = [max(1, int(side * ratio + 0.5)) for side in reversed(mask.shape)]
            self.inputs = [{"image": _bicubic(image, size), "mask": _bicubic(mask, size)}]
            return
        boxes = [Box(slice(0, mask.shape[0]), slice(0, mask.shape[1]))]
        if options.hd_strategy == "Crop" and longest > options.hd_strategy_crop_trigger_size:
            boxes = _visible(_crop_boxes(mask, options.hd_strategy_crop_margin), mask)
        for box in boxes:
            seen = _widened(box, mask.shape) if widen else box
            self._crops.append((box, seen))
            self.inputs.append({"image": image[seen], "mask": mask[seen]})

    def compose(self, results: Sequence[Result], *, in_place: bool = False) -> Array:
        """The finished picture. `in_place` writes it over the image that was given."""
        picture = self._image if in_place else self._image.copy()
        if self._resized and results:
            self._paste_enlarged(picture, results[0].tensors["image"])
            return picture
        for (box, seen), result in zip(self._crops, results, strict=True):
            inner = tuple(
                slice(part.start - whole.start, part.stop - whole.start)
                for part, whole in zip(box, seen, strict=True)
            )
            np.copyto(picture[box], result.tensors["image"][inner], where=self._set(box))
        return picture

    def _paste_enlarged(self, picture: Array, fill: Array) -> None:
        small = self.inputs[0]
        size = self._mask.shape[::-1]
        x, y, width, height = cv2.boundingRect(self._mask)
        box = Box(slice(y, y + height), slice(x, x + width))
        if self._options.sd_keep_unmasked_area:
            weight = small["mask"] / 255
            # A channel at a time: in float64 a 50-megapixel photo would take 1.2 GB at once.
            blends = (
                fill[..., channel] * weight + small["image"][..., channel] * (1 - weight)
                for channel in range(3)
            )
            channels = [_bicubic(b, size)[box].clip(0, 255).astype(np.uint8) for b in blends]
            enlarged = np.dstack(channels)
        else:
            enlarged = _bicubic(fill, size)[box]
        np.copyto(picture[box], enlarged, where=self._set(box))

    def _set(self, box: Box) -> Array:
        return self._mask[box][..., None] > 0


def _binary(mask: Array) -> Array:
    """IOPaint's rule, unless that sets nothing, as in a mask of 0 and 1."""
    binary = cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]
    return binary if cv2.countNonZero(binary) else on_black(mask) * np.uint8(255)


def _bicubic(array: Array, size: Sequence[int]) -> Array:
    return cv2.resize(array, size, interpolation=cv2.INTER_CUBIC)


def _crop_boxes(mask: Array, margin: int) -> list[Box]:
    boxes = []
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        rows = _span(y + height // 2, height // 2 + margin, mask.shape[0])
        columns = _span(x + width // 2, width // 2 + margin, mask.shape[1])
        boxes.append(Box(rows, columns))
    return boxes


def _span(centre: int, reach: int, limit: int) -> slice:
    """What would pass an edge goes to the other side."""
    start = max(0, min(centre - reach, limit - 2 * reach))
    return slice(start, min(limit, start + 2 * reach))


def _visible(boxes: Sequence[Box], mask: Array) -> list[Box]:
    """Drop each crop whose fill would be wholly painted over by later ones.

    The picture is the same. But each letter of a written watermark has a crop of its own, and
    a few of those cover all the rest.
    """
    if len(boxes) == 1:
        return [box for box in boxes if mask[box].any()]
    uncovered = mask.copy()
    kept: list[Box] = []
    for box in reversed(boxes):
        if uncovered[box].any():
            uncovered[box] = 0
            kept.append(box)
        if len(kept) > MAX_CROPS:
            raise SpillgateError(
                Code.IMAGE_TOO_LARGE,
                f"the mask needs more than {MAX_CROPS} crops, which is the limit; "
                "raise hd_strategy_crop_margin, or use the strategy Resize",
            )
    return kept[::-1]


def _widened(box: Box, shape: Sequence[int]) -> Box:
    def widen(span: slice, limit: int) -> slice:
        length = span.stop - span.start
        extra = -length % WIDEN_TO
        reach = (length + extra) // 2
        return _span(span.start - extra // 2 + reach, reach, limit)

    return Box(widen(box.rows, shape[0]), widen(box.columns, shape[1]))
