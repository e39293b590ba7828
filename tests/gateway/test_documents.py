"""PDFs and TIFFs through /v1/ocr: real rendering, and a scripted reader that names each page."""

import io
import json

import psutil
import pypdfium2
import pytest
from PIL import TiffImagePlugin

from gateway.http.replies import MAX_WARNING_HEADER, warning_header
from spillgate.operations.page_warnings import warnings_of
from tests.pictures import document, form, grey, saved
from tests.server import receive, wait_until

NDJSON = {"Accept": "application/x-ndjson"}


def texts(pages):
    return [page["error"]["code"] if "error" in page else page["text"] for page in pages]


def blank_pdf(*sizes):
    pdf, file = pypdfium2.PdfDocument.new(), io.BytesIO()
    for size in sizes:
        pdf.new_page(*size)
    pdf.save(file)
    return file.getvalue()


def locked_pdf():
    key = b"<" + b"ab" * 32 + b">"
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -1 /O %s /U %s >>" % (key, key)
    return document([1]).replace(b"trailer\n<<", b"trailer\n<< /ID [<01> <01>] " + lock)


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_pages_come_in_order_and_a_failed_one_is_reported_in_its_place(shared, kind):
    reply = shared.http("/v1/ocr", document([30, 13, 20, 10, 50, 40], kind)).json()
    assert [page["page"] for page in reply["pages"]] == [1, 2, 3, 4, 5, 6]
    assert texts(reply["pages"])[:3] == ["grey 30", "INTERNAL_SERVER_ERROR", "grey 20"]
    assert reply["text"] == "grey 30\n\ngrey 20\n\ngrey 10\n\ngrey 50\n\ngrey 40"
    shared.wait_until_idle()


def test_a_range_picks_pages_and_text_names_what_is_missing(shared):
    reply = shared.http("/v1/ocr?pages=5-,1-2&format=text", *form(document([1, 13, 3, 4, 5, 6])))
    assert reply.body.decode().split("\n\n") == [
        "grey 1", "[page 2 was not read: INTERNAL_SERVER_ERROR]", "grey 5", "grey 6\n"
    ]  # fmt: skip
    assert reply.headers["Content-Type"].startswith("text/plain") and reply.headers["X-Warning"]


@pytest.mark.parametrize("query", ["format=text", "format=markdown&style=document"])
def test_text_and_markdown_have_the_pages_warnings_in_a_header(shared, query):
    reply = shared.http(f"/v1/ocr?{query}", document([17, 17, 13, 17, 1], "TIFF"))
    assert reply.headers["X-Warning"] == (
        "1 of the pages could not be read | pages 1-2,4: a line was read as \\u7070"
    )
    assert "X-Warning" not in shared.http(f"/v1/ocr?{query}", saved(grey(1))).headers


@pytest.mark.parametrize("warning", ["x", "灰\0\x7f\ud800" * 5000], ids=["short", "long"])
def test_the_header_is_bounded_and_counts_what_it_leaves_out(warning):
    pages = [{"page": n, "warnings": ["all", f"{n} {warning}"]} for n in range(1, 1000, 2)]
    header = warning_header(warnings_of(pages))["X-Warning"]
    assert len(header) <= MAX_WARNING_HEADER and header.isascii() and header.isprintable()
    *shown, more = header.split(" | ")
    assert shown[0].endswith("21,23 and 488 more: all") and shown[1].startswith("page 1: 1 ")
    assert more.startswith(f"{501 - len(shown)} more")


def test_a_tiffs_thumbnail_is_no_page(shared):
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file, new=True) as tiff:
        for value, subfile in [(1, 0), (99, 1), (2, 0)]:
            grey(value).save(tiff, "TIFF", tiffinfo={254: subfile})
            tiff.newFrame()
    assert texts(shared.http("/v1/ocr", file.getvalue()).json()["pages"]) == ["grey 1", "grey 2"]


def test_pages_are_streamed_as_they_are_ready_and_a_disconnect_cancels_the_rest(
    shared, shared_stage
):
    connection = shared.send("/v1/ocr", document([61, 62, 201, *[63] * 40]), NDJSON)
    reply = connection.getresponse()
    assert reply.headers["X-Pages"] == "43"
    assert texts(json.loads(reply.readline()) for _ in range(2)) == ["grey 61", "grey 62"]
    wait_until(lambda: "201" in shared_stage.tags("start"))
    reply.close()
    connection.close()
    shared.wait_until_idle()
    assert "201" in shared_stage.tags("stop")
    assert shared_stage.tags("start").count("63") <= 2  # one ahead may start before its own cancel


def test_an_absurd_page_fails_alone_and_a_merely_large_one_is_read(shared, shared_stage):
    shared_stage.open("pages")
    try:
        pages = shared.http("/v1/ocr", blank_pdf((14400, 14400), (72, 72), (3000, 5000))).json()
    finally:
        (shared_stage.folder / "gate-pages").unlink()
    assert texts(pages["pages"]) == ["IMAGE_TOO_LARGE", "grey 255", "grey 255"]
    assert pages["pages"][1]["width"] == 200 and 3000 <= pages["pages"][2]["width"] < 3200


@pytest.mark.parametrize(
    ("query", "body", "status", "cause"),
    [
        ("", locked_pdf(), 400, "encrypted"),
        ("", document([1, 2])[:300], 400, "damaged"),
        ("", blank_pdf((14400, 14400)), 413, "page 1 is 14400x14400"),
        ("?pages=2-4", document([1, 2, 3]), 400, "pages=2-4 is not a range within the document"),
        ("?pages=2", saved(grey(1)), 400, "which has 1"),
        ("?pages=two", saved(grey(1)), 400, "pages:"),
        ("?levle=max", saved(grey(1)), 400, "levle: unknown key"),
        ("?level=max", saved(grey(1)), 503, "add structure"),
        ("?model=cv2", saved(grey(1)), 404, "unknown reading model"),
        ("", b"", 400, "is empty"),
        ("", b"<html>502 Bad Gateway</html>", 400, "HTML"),
        ("", saved(grey(1))[:-30], 400, "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("headers", [{}, NDJSON], ids=["json", "ndjson"])
def test_an_error_names_its_cause(shared, headers, query, body, status, cause):
    reply = shared.http("/v1/ocr" + query, body, headers)
    assert reply.status == status and cause in reply.json()["error"]["message"]
    shared.wait_until_idle()


def test_memory_is_no_higher_for_300_pages_than_for_30(shared):
    def peak(pages):
        gateway = psutil.Process(shared.pid_of("gateway"))
        reply = shared.send(
            "/v1/ocr", document([7] * pages, size=(800, 1000)), NDJSON
        ).getresponse()
        samples = [(gateway.memory_info().rss, shared.stats()["shm"]["bytes"]) for _ in reply]
        assert len(samples) == pages
        return max(rss + shm for rss, shm in samples)

    page_bytes = 800 * 1000 * 3
    assert peak(300) < peak(30) + 15 * page_bytes


@pytest.mark.slow
def test_a_long_pdf_uses_every_engine_and_a_short_one_waits_for_no_slow_one(serve, stage):
    slow = {"engines": 2, "options": {"slowdown": 8}, "slowdown": 8, "load_seconds": 0.5}
    pool = stage.reader({"page_seconds": 0.1}, overflow=slow)
    server = serve({"ocr": pool}, scheduler={"cores": 6})
    size = (1000, 1000)
    long = receive(server.send("/v1/ocr", document(range(20, 120), size=size))).json()
    assert texts(long["pages"]) == [f"grey {n}" for n in range(20, 120)]
    assert all(engine["completed"] for engine in server.engines("ocr"))
    short = server.http("/v1/ocr", document([1, 2], size=size)).json()
    assert [page["slowdown"] for page in short["pages"]] == [1, 1]
