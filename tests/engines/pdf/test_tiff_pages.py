"""A TIFF's pages are found in one pass, and each is then read without the others."""

import io
import struct
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from engines.model import Setup
from engines.pdf import Pdf, PdfOptions, documents
from spillgate import Code, SpillgateError

OPTIONS = PdfOptions()


def written(greys, order="<", big=False, thumbnails=(), last_points_to=0):
    """A TIFF of 2x2 pages, and where each directory starts. Pillow cannot write every kind."""
    count, entry, pointer = ("Q", "HHQH6x", "Q") if big else ("H", "HHIH2x", "I")
    file = bytearray(b"II" if order == "<" else b"MM")
    file += struct.pack(f"{order}HHH", 43, 8, 0) if big else struct.pack(f"{order}H", 42)
    offsets = []
    for index, grey in enumerate(greys):
        pixels = len(file) + struct.calcsize(pointer)
        offsets.append(pixels + 4)
        file += struct.pack(order + pointer, offsets[-1]) + bytes([grey] * 4)
        tags = {254: index in thumbnails, 256: 2, 257: 2, 258: 8, 262: 1, 273: pixels, 279: 4}
        file += struct.pack(order + count, len(tags))
        for tag, value in tags.items():
            file += struct.pack(order + entry, tag, 3, 1, value)
    return bytes(file + struct.pack(order + pointer, last_points_to)), offsets


def saved(pages, **options):
    file = io.BytesIO()
    first, *rest = map(Image.fromarray, pages)
    first.save(file, "TIFF", save_all=True, append_images=rest, **options)
    return file.getvalue()


def opened(file, offset=None, options=OPTIONS):
    return documents.open_document(np.frombuffer(file, np.uint8), options, offset)


def offsets_of(file):
    with opened(file) as document:
        assert len(document) == len(document.offsets())
        return document.offsets()


def page_at(file, offset, number=1, options=OPTIONS):
    with opened(file, offset, options) as document:
        assert (len(document), document.offsets()) == (1, [offset])
        return document.render(number)


@pytest.fixture
def bytes_read(monkeypatch):
    sizes = []
    readinto = documents._View.readinto

    def counted(self, buffer):
        sizes.append(readinto(self, buffer))
        return sizes[-1]

    def by(function, *args):
        sizes.clear()
        function(*args)
        return sum(sizes)

    monkeypatch.setattr(documents._View, "readinto", counted)
    return by


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("big", [False, True])
def test_offsets_are_those_of_the_directories_less_the_thumbnails(order, big):
    file, offsets = written([10, 20, 30, 40], order, big, thumbnails={0, 2})
    assert offsets_of(file) == offsets[1::2]


@pytest.mark.parametrize(("order", "big"), [("<", False), (">", False), ("<", True)])
def test_a_page_is_the_same_by_its_offset_and_by_its_number(order, big):
    file, offsets = written([10, 20, 30], order, big)
    assert [page_at(file, offset, 99)[0, 0, 0] for offset in offsets] == [10, 20, 30]
    with opened(file) as document:
        assert [document.render(number)[0, 0, 0] for number in (3, 1, 3)] == [30, 10, 30]


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"])
def test_pages_of_different_sizes_keep_their_pixels(compression):
    rng = np.random.default_rng(0)
    pages = [rng.integers(0, 256, (9 + n, 30 - n, 3), np.uint8) for n in range(3)]
    file = saved(pages, compression=compression)
    for page, offset in zip(pages, offsets_of(file), strict=True):
        assert np.array_equal(page_at(file, offset), page)


def test_a_big_endian_bigtiff_is_not_called_damaged():
    file, offsets = written([1], ">", big=True)
    with pytest.raises(SpillgateError, match="big-endian BigTIFF"):
        page_at(file, offsets[0])


def test_a_page_is_turned_upright():
    page = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    file = saved([page, page], tiffinfo={274: 3})
    assert np.array_equal(page_at(file, offsets_of(file)[1]), page[::-1, ::-1])


def test_a_file_of_thumbnails_alone_has_the_first_as_its_page():
    file, offsets = written([1, 2], thumbnails={0, 1})
    assert offsets_of(file) == offsets[:1]


def test_a_chain_ends_where_it_loops_or_lacks_its_last_pointer():
    file, offsets = written([1, 2, 3])
    assert offsets_of(file[:-4]) == offsets
    assert offsets_of(written([1, 2, 3], last_points_to=offsets[1])[0]) == offsets


def test_counting_reads_each_directory_once(bytes_read):
    for pages in (50, 500):
        file, _ = written([0] * pages)
        assert len(file) / 2 < bytes_read(offsets_of, file) <= len(file)


def test_directories_that_overlap_are_refused_before_they_cost_more_than_the_file(bytes_read):
    # Each entry's last two bytes are the count of a directory that starts there.
    entries = 200
    file = bytearray(b"II*\0" + struct.pack("<IH", 8, entries))
    for n in range(entries):
        file += struct.pack("<HHIHH", 256 + n % 2, 3, 1, 2, entries)
    for n in range(1, entries // 2):
        file += struct.pack("<I8x", 8 + 12 * n)

    def count():
        with pytest.raises(SpillgateError, match="overlap"):
            offsets_of(bytes(file))

    assert bytes_read(count) <= 2 * len(file)


def test_a_page_costs_the_same_wherever_it_is_and_however_many_there_are(bytes_read):
    short, long = written([0] * 300), written([0] * 600)
    early = bytes_read(page_at, short[0], short[1][100])
    assert 0 < bytes_read(page_at, long[0], long[1][400]) <= early


def test_a_compressed_page_does_not_copy_the_file():
    file = saved([np.full((8, 8), grey, np.uint8) for grey in (1, 2)], compression="tiff_lzw")
    file += bytes(8 << 20)
    offset = offsets_of(file)[1]
    tracemalloc.start()
    try:
        assert page_at(file, offset)[0, 0, 0] == 2
        assert tracemalloc.get_traced_memory()[1] < len(file) / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("big", [False, True])
def test_a_wrong_offset_is_an_ordinary_error(big):
    file, offsets = written([1, 2], big=big)
    for offset in (*range(-2, offsets[0]), offsets[1] + 1, len(file) - 1, len(file), 2**70):
        with pytest.raises(SpillgateError, match="offset") as caught:
            page_at(file, offset)
        assert caught.value.code == Code.INVALID_REQUEST


def test_a_file_that_is_cut_short_or_no_tiff_says_so():
    file, offsets = written([1, 2])
    for damaged in (b"", b"GIF89a", file[:6], file[: offsets[1]], file[: offsets[1] + 20]):
        with pytest.raises(SpillgateError, match="damaged or cut short") as caught:
            offsets_of(damaged)
        assert caught.value.code == Code.UNSUPPORTED_IMAGE_FORMAT


def test_a_page_opened_alone_has_its_number_in_errors():
    file, offsets = written([1, 2])
    with pytest.raises(SpillgateError, match="page 41 is 2x2 pixels"):
        page_at(file, offsets[1], 41, PdfOptions(max_megapixels=1e-6))


def test_a_pdf_has_no_offsets():
    file = Pdf(Setup("pdf")).example()["file"].tobytes()
    with opened(file) as document:
        assert document.offsets() is None
    with pytest.raises(SpillgateError, match="no offsets"):
        page_at(file, 8)
