"""Digital PDFs through the real stack: every way in, the share left to OCR, and passwords."""

import asyncio
import hashlib
import json
import re
import struct
from urllib.parse import unquote

import numpy as np
import pytest

from spillgate import Code, SpillgateError
from spillgate.catalog import Catalog
from spillgate.client import AsyncClient
from spillgate.documents.formats import UNUSABLE_LAYER
from spillgate.operations.read import Reader
from spillgate.operations.read_options import ReadOptions
from spillgate.operations.resources import Resources
from spillgate.operations.sources import open_source
from tests.pages import draw_lines
from tests.pdfs import Sheet, box, lines, pdf, place, text
from tests.pictures import form
from tests.server import wait_until

FIRST = ["The ledger of the mill was kept by hand for forty years, and every"] * 3
FIRST += ["entry in it names the farm, the weight and the price of each de-"]
SECOND = ["livery that came to the gate before noon on a working day in June."]
PAGES = [text("Mill accounts", y=760, size=8) + lines(page, y=700) for page in (FIRST, SECOND)]
BOOK = pdf(*(page + text(str(n), 300, 30, 8) for n, page in enumerate(PAGES, 1)))
PASSWORD = " sésame 4821 "
PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")


def rc4(key, data):
    state, j = list(range(256)), 0
    for i in range(256):
        j = (j + state[i] + key[i % len(key)]) % 256
        state[i], state[j] = state[j], state[i]
    out, i, j = bytearray(), 0, 0
    for byte in data:
        i = (i + 1) % 256
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        out.append(byte ^ state[(state[i] + state[j]) % 256])
    return bytes(out)


def locked(words):
    """One page, under the standard's first scheme of encryption."""
    padded = (PASSWORD.encode("latin-1") + PADDING)[:32]
    owner = rc4(hashlib.md5(padded).digest()[:5], padded)
    key = hashlib.md5(padded + owner + struct.pack("<i", -1) + b"\x01").digest()[:5]
    own_key = hashlib.md5(key + b"\x04\0\0\0\0").digest()[:10]
    content = rc4(own_key, b"BT /F 12 Tf 72 700 Td (%b) Tj ET" % words.encode())
    return b"""%%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R
/Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>>> endobj
4 0 obj <</Length %d>> stream
%b
endstream endobj
trailer <</Root 1 0 R /ID [<01> <01>] /Encrypt <</Filter /Standard /V 1 /R 2 /P -1
/O <%b> /U <%b>>>>>""" % (
        len(content),
        content,
        owner.hex().encode(),
        rc4(key, PADDING).hex().encode(),
    )


def test_a_digital_page_is_exact_and_never_meets_the_reader(shared):
    before = shared.model("ocr")["completed"]
    (page,) = shared.http("/v1/ocr", pdf(text("Table [9]: 0O 1lI"))).json()["pages"]
    assert (page["text"], page["source"], page["model"]) == (
        "Table [9]: 0O 1lI",
        "text_layer",
        "ocr",
    )
    assert page["lines"][0].keys() == {"text", "bbox", "polygon", "confidence"}
    assert "typography" not in page and shared.model("ocr")["completed"] == before
    on_grey = pdf(box(0, 0, 612, 792, grey=0.4) + text("Table"))
    (pixels,) = shared.http("/v1/ocr?text_layer=never", on_grey).json()["pages"]
    assert (pixels["text"], pixels["source"]) == ("grey 102", "ocr")


def test_every_way_in_gives_the_same_document(real, tmp_path):
    query = "level=middle&style=document"
    markdown = real.http(f"/v1/ocr?{query}&format=markdown", BOOK).body.decode()
    assert "each delivery that came" in markdown and "Mill accounts" not in markdown
    whole = real.http(f"/v1/ocr?{query}", BOOK).json()
    assert whole["markdown"] + "\n" == markdown and "Mill accounts" in whole["pages"][1]["text"]
    assert "typography" not in whole["pages"][0]
    task = real.outcome(real.submit("middle?style=document", BOOK))
    assert task["result"]["text"] == whole["markdown"]
    with real.client() as client:
        assert client.read(BOOK, level="middle", style="document") == whole
    (tmp_path / "a.pdf").write_bytes(BOOK)
    assert (
        real.cli("ocr", tmp_path / "a.pdf", "-f", "markdown", "--style", "document").stdout
        == markdown
    )
    assert "each delivery" in real.http("/v1/ocr?style=document&format=text", BOOK).body.decode()


def test_its_boxes_are_where_the_ocr_finds_them(real):
    file = pdf(Sheet(lines(FIRST[2:]), entries="/Rotate 90 /CropBox [20 300 600 780]"))
    exact, read = (
        real.http(f"/v1/ocr?text_layer={choice}", file).json()["pages"][0]
        for choice in ("auto", "never")
    )
    assert [exact[key] for key in ("width", "height", "text")] == [
        read[key] for key in ("width", "height", "text")
    ]
    ours, theirs = (np.array([line["polygon"] for line in page["lines"]]) for page in (exact, read))
    assert np.abs(ours - theirs).max() < 15


@pytest.mark.parametrize("level", ["min", "middle", "max"])
def test_a_picture_of_text_is_read_in_its_place(real, level):
    picture = np.asarray(draw_lines(["Invoice 4821 is paid", "with thanks from the mill"]))
    height, width, _ = picture.shape
    content = text("Above the picture", y=700) + text("Below the picture", y=400)
    content += place("Scan", 72, 520, 300, 300 * height / width)
    file = pdf(Sheet(content, images={"Scan": picture}))
    reply = real.http(
        f"/v1/ocr?level={level}&images=true", file, {"Accept": "application/x-ndjson"}
    )
    page = json.loads(reply.body)
    assert page["source"] == "mixed" and page["image"].startswith("data:image/jpeg")
    assert page["text"].splitlines() == [
        *("Above the picture", "Invoice 4821 is paid"),
        *("with thanks from the mill", "Below the picture"),
    ]


def test_a_password_opens_a_pdf_by_every_way_in_but_the_query(shared, tmp_path):
    file, header = locked("for your eyes"), {"X-PDF-Password": b"wrong"}
    assert "needs its password" in shared.http("/v1/ocr", file).json()["error"]["message"]
    assert "is wrong" in shared.http("/v1/ocr", file, header).json()["error"]["message"]
    assert shared.http("/v1/ocr", *form(file, password=PASSWORD)).json()["text"] == "for your eyes"
    assert shared.http("/v1/ocr", pdf(text("open")), header).json()["text"] == "open"
    assert shared.http("/v1/ocr", file, {"X-PDF-Password": b"\xe9"}).status == 400
    for route in ("/v1/ocr", "/image/min"):
        assert shared.http(f"{route}?password=x", file).status == 400
    with shared.client() as client:
        assert client.read(file, password=PASSWORD)["text"] == "for your eyes"
        with pytest.raises(SpillgateError) as raised:
            client.read(file)
        assert raised.value.code == Code.UNSUPPORTED_IMAGE_FORMAT
    (tmp_path / "a.pdf").write_bytes(file)
    assert shared.cli("ocr", tmp_path / "a.pdf", "--password", PASSWORD).stdout == "for your eyes\n"


@pytest.mark.slow
def test_a_tasks_password_outlasts_a_restart_and_then_leaves_no_trace(serve, stage):
    server = serve({"ocr": stage.reader({"load_gate": "load"})}, log_level="debug", wait=False)
    wait_until(lambda: server.answers("/health"), 120)
    body, headers = form(locked("for your eyes"), password=PASSWORD)
    kept, cancelled = (server.submit("min", body, headers) for _ in range(2))

    def traces():
        return sum(f.read_bytes().count(PASSWORD.encode()) for f in server.state.glob("tasks.db*"))

    assert traces()
    server.http(f"/tasks/{cancelled}", method="DELETE")
    server.kill()
    stage.open("load")
    assert server.start().outcome(kept)["result"]["text"] == "for your eyes"
    wait_until(lambda: not traces())
    assert "same 4821" not in server.log


def unlucky(width, height):
    """A lettered picture in the top left corner, which the scripted reader fails on."""
    picture = np.asarray(draw_lines(["Invoice 4821 is paid"])).clip(max=230)
    picture[:8, :8] = 13
    content = place("Scan", 0, 792 - height, width, height) + text("Beside it", y=30)
    return Sheet(content, images={"Scan": picture})


def test_a_picture_that_cannot_be_read_costs_only_a_page_that_is_little_else(shared):
    small, scan = shared.http("/v1/ocr", pdf(unlucky(300, 50), unlucky(612, 700))).json()["pages"]
    assert small["text"] == "Beside it" and "unlucky" in small["warnings"][0]
    assert "unlucky" in scan["error"]["message"]


def read_with(server, file, before_job, slots=1):
    """The pages, from a reader whose jobs are first shown to `before_job`."""

    async def run():
        async with AsyncClient(state_dir=server.state) as client:
            catalog, pages, infer = Catalog.from_stats(await client.models()), [], client.infer

            async def watched(model, inputs, params, **job):
                before_job(model, params, job)
                return await infer(model, inputs, params, **job)

            async def add(page):
                pages.append(page)

            client.infer = watched
            room = asyncio.Semaphore(slots)
            reader = Reader(client, "ocr", ReadOptions(), {}, 1, room, catalog=catalog)
            async with open_source(
                client, catalog, file, {}, Resources(), reader.for_renderer
            ) as source:
                await reader.read(source, range(1, source.count + 1), add)
            return pages

    return asyncio.run(asyncio.wait_for(run(), 60))


def test_text_does_not_wait_for_the_slots_that_scans_hold(shared):
    pages = read_with(shared, BOOK, lambda *_: None, slots=0)
    assert [page["source"] for page in pages] == ["text_layer"] * 2


def test_a_scan_amid_text_is_not_refused_and_claims_only_its_share_of_the_backlog(shared):
    jobs = {}
    file = pdf(*[text("typed")] * 4, box(0, 0, 612, 792, grey=0.4), *[text("typed")] * 10)
    read_with(shared, file, lambda model, params, job: jobs.update({model: job}))
    assert jobs["ocr"] == {"priority": "bulk", "admitted": True, "backlog": 2}


def test_a_text_layer_that_crashes_the_engine_gives_way_to_the_pixels(shared):
    def crash(model, params, job):
        if params.get("text_layer") and "page" in params:
            raise SpillgateError(Code.ENGINE_CRASHED, "it died")

    (page,) = read_with(shared, pdf(box(0, 0, 612, 792, grey=0.4) + text("Table")), crash)
    assert (page["text"], page["warnings"]) == ("grey 102", [UNUSABLE_LAYER])


def test_a_documents_links_lead_to_its_figures(real, tmp_path):
    picture = np.tile(np.arange(200, dtype=np.uint8), (200, 1))
    content = text("Above") + place("Ramp", 72, 400, 200, 200)
    (tmp_path / "my report.pdf").write_bytes(pdf(Sheet(content, images={"Ramp": picture})))
    options = "-f", "markdown", "--style", "document", "-o", tmp_path / "out"
    real.cli("ocr", tmp_path / "my report.pdf", *options)
    link = re.search(r"!\[figure\]\((\S+)\)", (tmp_path / "out/my report.md").read_text())[1]
    assert (tmp_path / "out" / unquote(link)).is_file()
