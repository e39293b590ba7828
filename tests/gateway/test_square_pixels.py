"""Faxes and other pictures whose pixels are not square are read in their true shape."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import PngInfo
from PIL.TiffImagePlugin import IFDRational

from spillgate.operations.resources import Resources
from spillgate.operations.square_pixels import MOST_PIXELS, read_square, square_size
from spillgate.pictures.aspect import pixel_aspect, tiff_page_aspect
from tests import pages
from tests.pictures import boxes, grey, inpaint_body, opened, saved

LINES = ["Please send the signed forms by Friday", "and keep one copy for your own records"]


def exif(**tags):
    data = Image.Exif()
    data.update({Tag[name]: value for name, value in tags.items()})
    return data


def text_chunk(name):
    info = PngInfo()
    info.add_text(name, "21")
    return info


def tiff(*resolutions, **options):
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file, new=True) as writer:
        for tags in resolutions:
            grey(9).save(writer, "TIFF", tiffinfo=dict(exif(**tags)), **options)
            writer.newFrame()
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "options", "aspect"),
    [
        *[(kind, {"dpi": (200, 100)}, 2) for kind in ("TIFF", "JPEG", "PNG", "BMP")],
        *[(kind, {}, 1) for kind in ("TIFF", "JPEG", "PNG", "BMP", "GIF", "WEBP")],
        *[
            (kind, {"dpi": (200, 100), "exif": exif(Orientation=orientation)}, aspect)
            for kind in ("TIFF", "JPEG", "PNG")
            for orientation, aspect in [(3, 2), (5, 0.5), (6, 0.5), (8, 0.5)]
        ],
        ("TIFF", {"dpi": (204, 391)}, 204 / 391),
        ("TIFF", {"dpi": (204, 196)}, 1),
        ("TIFF", {"x_resolution": 80, "y_resolution": 38.5, "resolution_unit": 3}, 80 / 38.5),
        ("TIFF", {"x_resolution": 2, "y_resolution": 1, "resolution_unit": 1}, 2),
        ("TIFF", {"x_resolution": 2}, 1),
        ("TIFF", {"x_resolution": 200, "y_resolution": IFDRational(1, 0)}, 1),
        *[("TIFF", {"dpi": dpi}, 1) for dpi in [(300, 0), (0, 300), (72, 1), (1, 65535)]],
        ("JPEG", {"exif": exif(XResolution=200, YResolution=100)}, 2),
        ("JPEG", {"exif": exif(XResolution=200, YResolution=100), "dpi": (72, 72)}, 1),
        ("JPEG", {"exif": b"Exif\0\0rubbish", "dpi": (200, 100)}, 2),
        *[("PNG", {"pnginfo": text_chunk(name)}, 1) for name in ("dpi", "aspect")],
    ],
)
def test_a_file_says_what_shape_its_pixels_have(kind, options, aspect):
    assert pixel_aspect(opened(saved(grey(9), kind, **options))) == pytest.approx(aspect, 0.01)


@pytest.mark.parametrize("big", [False, True])
def test_each_page_of_a_tiff_has_its_own(big):
    fax = {"XResolution": 200, "YResolution": 100}
    file = tiff({}, fax, fax | {"Orientation": 6}, big_tiff=big)
    picture, aspects = opened(file), []
    for page in range(3):
        picture.seek(page)
        aspects.append(tiff_page_aspect(memoryview(file), picture.tag_v2.offset))
    assert aspects == [1, 2, 0.5]


@pytest.mark.parametrize(
    ("size", "aspect", "limit"),
    [((1000, 500), 2, 6e5), ((9000, 5000), 0.25, 120e6), ((3000, 3000), 4, 120e6), ((1, 1), 4, 1)],
)
def test_stretching_passes_no_limit(size, aspect, limit):
    width, height = square_size(np.broadcast_to(0, size[::-1]), aspect, limit)
    assert 1 <= width * height <= min(limit, max(MOST_PIXELS, size[0] * size[1]))
    assert size == (1, 1) or height / width == pytest.approx(aspect * size[1] / size[0], 0.01)


async def test_every_box_comes_back_in_the_files_own_pixels():
    def page(height, top, bottom, corner):
        part = {"bbox": [10, top, 50, bottom]}
        line = part | {"polygon": [[10, top], [50, top], [50, corner], [10, corner]]}
        return {
            "width": 60,
            "height": height,
            "lines": [line],
            **{key: [part] for key in ("blocks", "regions", "entities")},
            "markdown": f"![seal](seal-10-{top}-50-{bottom}.png) \\![a](a-1-2-3-4.png)",
            "warnings": [f"text at {part['bbox']} was not read"],
        }

    async def ocr(image):
        assert image.shape == (120, 60, 3)
        return page(120, 30, 61, 60)

    assert await read_square(ocr, np.asarray(grey(9)), 3, Resources()) == page(40, 10, 21, 20)


def test_the_model_sees_each_page_stretched_and_the_caller_gets_its_own(shared):
    file = tiff({}, {"XResolution": 200, "YResolution": 100}, {"XResolution": 1, "YResolution": 3})
    reply = shared.http("/v1/ocr?images=true", file, {"Accept": "application/x-ndjson"})
    read = [json.loads(line) for line in reply.body.splitlines()]
    assert [page["saw"] for page in read] == [[60, 40], [60, 80], [180, 40]]
    for page in read:
        image = opened(base64.b64decode(page["image"].partition(",")[2]))
        assert (page["width"], page["height"]) == image.size == (60, 40)
    shared.wait_until_idle()


def test_inpainting_leaves_them_as_they_are(shared):
    body = inpaint_body(saved(grey(9), "TIFF", dpi=(204, 98)), boxes(60, 40, (5, 5, 9, 9)))
    filled = opened(shared.http("/api/v1/inpaint", body).body)
    assert (filled.size, filled.info["dpi"]) == ((60, 40), (204, 98))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "dpi", "size", "turned"),
    [
        ("TIFF", (204, 98), 28, False),
        ("PNG", (100, 300), 40, False),
        ("JPEG", (200, 100), 34, True),
    ],
)
def test_a_drawn_fax_is_read_with_its_boxes_on_its_ink(real, kind, dpi, size, turned):
    page = pages.blank(1020, 300)
    ink = np.array(pages.write(page, (60, 80), LINES, size, 2))
    scale = np.divide(dpi, max(dpi))
    fax = page.resize(tuple(np.rint(scale * page.size).astype(int).tolist()), Image.Resampling.BOX)
    if turned:
        file = saved(fax.rotate(90, expand=True), kind, dpi=dpi[::-1], exif=exif(Orientation=6))
    else:
        file = saved(fax, kind, dpi=dpi)
    (read,) = real.http("/v1/ocr", file).json()["pages"]
    assert (read["text"].splitlines(), (read["width"], read["height"])) == (LINES, fax.size)
    found = np.array([line["bbox"] for line in read["lines"]]) / np.tile(scale, 2)
    assert np.abs(found - ink).max() < size / 2
