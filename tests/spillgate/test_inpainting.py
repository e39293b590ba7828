"""Crop and Resize. tests/parity compares them with IOPaint itself."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spillgate import Result, SpillgateError
from spillgate.operations.crops import Inpainting
from tests.pictures import boxes, photo

IMAGE = photo(150, 110)
RECTANGLES = st.lists(
    st.tuples(st.integers(0, 149), st.integers(0, 109), st.integers(1, 40), st.integers(1, 40)),
    max_size=8,
)


def fill(image, mask):
    """Depends on all that it is given, so that another crop gives another fill."""
    colour = (int(image.sum()) + 7 * int(mask.sum())) % 256
    return np.where(mask[..., None] > 0, np.uint8(colour), image)


def run(work):
    return work.compose([Result({"image": fill(**tensors)}) for tensors in work.inputs])


def every_crop_in_turn(image, mask, margin):
    def span(start, size, limit):
        centre, reach = (2 * start + size) // 2, (size + 2 * margin) // 2
        low, high = centre - reach, centre + reach
        return slice(max(0, low - max(0, high - limit)), min(limit, high + max(0, -low)))

    picture = image.copy()
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, w, h = cv2.boundingRect(contour)
        box = span(y, h, mask.shape[0]), span(x, w, mask.shape[1])
        picture[box] = fill(image[box], mask[box])
    return picture


def cropping(mask, margin, image=IMAGE, **more):
    options = {"hd_strategy_crop_trigger_size": 0, "hd_strategy_crop_margin": margin}
    return Inpainting(image, mask, options, "lama", **more)


@settings(max_examples=200)
@given(RECTANGLES, st.integers(0, 90))
def test_leaving_out_hidden_crops_changes_no_pixel(rectangles, margin):
    mask = boxes(150, 110, *rectangles)
    assert np.array_equal(run(cropping(mask, margin)), every_crop_in_turn(IMAGE, mask, margin))


def test_a_written_watermark_needs_few_crops():
    mask = cv2.putText(boxes(900, 500), "www.shop.example", (300, 250), 0, 1, 255, 2)
    letters = len(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    assert len(cropping(mask, 128, photo(900, 500)).inputs) <= letters / 3


@given(RECTANGLES, st.integers(1, 30))
def test_widened_crops_are_real_pixels_in_multiples_of_64(rectangles, margin):
    mask = boxes(150, 110, *rectangles)
    work = cropping(mask, margin, widen=True)
    for tensors in work.inputs:
        height, width = tensors["mask"].shape
        assert height in (64, 110) and width in (64, 128, 150)
        assert np.shares_memory(tensors["image"], IMAGE)
    inverted = work.compose([Result({"image": ~tensors["image"]}) for tensors in work.inputs])
    assert np.array_equal(inverted, np.where(mask[..., None] > 0, ~IMAGE, IMAGE))


@pytest.mark.parametrize("keep", [True, False])
def test_resize_sends_a_small_picture_restores_the_rest_and_does_not_wrap(keep):
    image, mask = np.full((110, 150, 3), 255, np.uint8), boxes(150, 110, (30, 30, 80, 50))
    image[:, :20] = 3
    options = {"hd_strategy": "Resize", "hd_strategy_resize_limit": 60}
    work = Inpainting(image, mask, options | {"sd_keep_unmasked_area": keep}, "lama")
    small = work.inputs[0]["image"].copy()
    assert small.shape == (44, 60, 3)
    small[:, 28:] = 150  # a sharp edge, at which a bicubic overshoots white
    picture = work.compose([Result({"image": small})])
    assert np.array_equal(picture[mask == 0], image[mask == 0])
    assert 100 < picture[mask > 0].min() <= 150


def test_a_boolean_mask_works_and_the_given_image_is_untouched():
    mask, image = boxes(150, 110, (5, 5, 9, 9)), IMAGE.copy()
    assert np.array_equal(run(cropping(mask > 0, 9, image)), run(cropping(mask, 9)))
    assert np.array_equal(image, IMAGE)


def test_too_many_crops_are_refused_by_name():
    mask = boxes(500, 500)
    mask[::4, ::4] = 255
    with pytest.raises(SpillgateError, match="more than 10000 crops"):
        cropping(mask, 1, np.zeros((500, 500, 3), np.uint8))


def test_a_mask_of_0_and_1_is_a_mask():
    mask = boxes(150, 110, (20, 20, 30, 30))
    filled = run(Inpainting(IMAGE, mask // 255, None, "lama"))
    assert np.array_equal(filled, fill(IMAGE, mask))
