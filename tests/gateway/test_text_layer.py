"""Digital PDFs through the real stack: every way in, the share left to OCR, and passwords."""

import hashlib
import json
import struct

import numpy as np
import pytest

from spillgate import Code, SpillgateError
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
