"""`spillgate ocr`, and the page images that it asks the gateway for."""

import base64
import json
import re
import signal
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

from spillgate.cli.batch import assets
from spillgate.documents.whole import write
from tests import pages
from tests.pictures import document, grey, opened, photo, saved
from tests.server import wait_until

NDJSON = {"Accept": "application/x-ndjson"}


def test_a_folder_is_read_past_bad_files_and_only_what_is_unfinished_is_read_again(shell, shared):
    shell.put("in/a.png", saved(grey(1)))
    shell.put("in/a.pdf", document([2, 3]))
    shell.put("in/deep/b.png", saved(grey(4)))
    shell.put("in/notes.txt", b"not asked for")
    shell.put("in/[red]\x1b[2Jbroken.png", b"no picture")
    shell.put("in/torn.tif", document([5, 13], "TIFF"))
    shell.put("other/a.png", saved(grey(6)))
    command = ("ocr", "in", "other/a.png", "-o", "out", "--url", shared.url)

    first = shell(*command)
    assert first.returncode == 1
    assert {name: (shell.folder / "out" / name).read_text() for name in shell.listing("out")} == {
        "a.pdf.txt": "grey 2\n\ngrey 3\n",
        "deep/b.txt": "grey 4\n",
        "in/a.png.txt": "grey 1\n",
        "other/a.png.txt": "grey 6\n",
        "torn.txt.partial": "grey 5\n\n[page 2 was not read: INTERNAL_SERVER_ERROR]\n",
    }
    assert "[red]\\u001b[2Jbroken.png: the file is not an image" in first.stderr
    assert "1 of 2 pages failed (2)" in first.stderr and "\x1b" not in first.stderr

    (shell.folder / "in/[red]\x1b[2Jbroken.png").unlink()
    shell.put("in/torn.tif", document([5, 7], "TIFF"))
    shell.put("in/deep/b.png", saved(grey(8)))
    second = shell(*command)
    assert second.returncode == 0
    assert re.search("2 files done .* 3 already finished", second.stderr)
    assert (shell.folder / "out/deep/b.txt").read_text() == "grey 8\n"
    assert [name for name in shell.listing("out") if "torn" in name] == ["torn.txt"]


def test_without_an_output_it_prints_in_order_from_the_server_that_up_started(shell, shared):
    long, short = shell.put("z.pdf", document(range(20, 30))), shell.put("y.png", saved(grey(9)))
    done = shared.cli("ocr", long, short, "--format", "json")
    documents = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(one["file"], len(one["pages"])) for one in documents] == [
        (str(long), 10),
        (str(short), 1),
    ]
    assert done.returncode == 0 and "No server is running" not in done.stderr


def test_files_queue_behind_a_busy_engine_and_ctrl_c_cancels_them(shell, shared):
    for n in range(9):
        shell.put(f"in/{n}.png", saved(grey(200 + n)))
    process = shell.start("ocr", "in", "-o", "out", "--url", shared.url)
    try:
        wait_until(lambda: shared.model("ocr")["queued"] >= 2)
    finally:
        process.send_signal(signal.SIGINT)
    assert "9 left undone" in process.communicate()[1] and process.returncode == 130
    shared.wait_until_idle()
    assert shell.listing("out") == []


def test_what_would_fail_every_file_is_said_once(shell, shared):
    shell.put("in/a.png", saved(grey(1)))
    shell.put("in/b.png", saved(grey(2)))
    lacking = shell("ocr", "in", "--level", "max", "--url", shared.url)
    assert lacking.returncode == 1 and lacking.stderr.count("add structure") == 1
    nobody = shell("ocr", "in", "--url", f"127.0.0.1:{shell.port}")
    assert nobody.returncode == 1 and nobody.stderr.count("does not answer") == 1
    absent = shell("ocr", "absent.png")
    assert absent.returncode == 2 and "absent.png does not exist" in absent.stderr


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["text", "markdown"])
def test_each_files_warnings_go_to_stderr(shell, shared, kind):
    shell.put("a.tif", document([17, 1, 17], "TIFF"))
    shell.put("b.png", saved(grey(17)))
    done = shell("ocr", "a.tif", "b.png", "-f", kind, "--level", "min", "--url", shared.url)
    assert done.returncode == 0 and "a line" not in done.stdout
    assert "a.tif, pages 1,3: a line" in done.stderr and "b.png, page 1: a line" in done.stderr


@pytest.mark.slow
def test_a_file_is_finished_only_for_the_language_that_it_was_read_in(shell, shared):
    shell.put("a.png", saved(grey(1)))

    def read(*flags):
        done = shell("ocr", "a.png", "-o", "out", "-f", "json", "--url", shared.url, *flags)
        page = json.loads((shell.folder / "out/a.json").read_text())["pages"][0]
        return page["asked"].get("lang"), "already finished" in done.stderr

    assert read("--lang", "ko") == ("korean", False)
    assert read("--lang", "korean") == ("korean", True)
    assert read() == (None, False) and shell.listing("out") == ["a.json"]
    unknown = shell("ocr", "a.png", "--lang", "klingon")
    assert unknown.returncode == 2 and "the codes are" in unknown.stderr


def test_a_drawn_page_becomes_markdown_with_its_boxes(shell, real):
    page = pages.blank(700, 300)
    left, top, right, bottom = pages.write(page, (60, 120), ["Water finds its level"], 40)[0]
    shell.put("page.pdf", saved(page, "PDF", resolution=200))
    done = shell("ocr", "page.pdf", "-o", ".", "-f", "markdown", "--boxes", "--url", real.url)
    assert done.returncode == 0, done.stderr
    assert "Water finds its level" in (shell.folder / "page.md").read_text()
    drawn = np.asarray(Image.open(shell.folder / "page.assets/page-1-boxes.jpg")).astype(int)
    tinted = drawn[..., 1] - drawn[..., 0] > 10
    assert tinted[top:bottom, left:right].mean() > 0.5 and not tinted[: top // 2].any()


def test_a_figure_is_cut_from_its_page_even_if_that_came_reduced(tmp_path):
    image = photo(400, 300)
    url = "data:image/jpeg;base64," + base64.b64encode(saved(image, "JPEG", quality=98)).decode()
    page = {"page": 3, "width": 800, "markdown": "![figure](figure-100-200-500-400.png)"}
    assets.save(page, url, tmp_path / "my report.md", figures=True, boxes=False)
    link = re.fullmatch(r"!\[figure\]\((\S+)\)", page["markdown"])[1]
    figure = np.asarray(Image.open(tmp_path / unquote(link))).astype(int)
    assert np.abs(figure - image[100:200, 50:250]).mean() < 4


def test_a_document_gets_the_figures_that_a_vision_models_markdown_does_not_link(tmp_path):
    url = "data:image/jpeg;base64," + base64.b64encode(saved(photo(400, 300), "JPEG")).decode()
    figure = {"type": "figure", "content": "", "bbox": [10, 20, 90, 80]}
    page = {"page": 1, "width": 400, "height": 300, "markdown": "Words", "blocks": [figure]}
    assets.save(page, url, tmp_path / "a.md", figures=True, boxes=False, style="document")
    markdown = write([page], "markdown", assets.folder_of(tmp_path / "a.md").name)
    assert Image.open(tmp_path / re.search(r"\((\S+)\)", markdown)[1]).size == (80, 60)


def test_pages_carry_their_images_only_when_asked_and_streamed(shared):
    greys = range(20, 70)
    body = document(greys, "TIFF")
    lines = shared.http("/v1/ocr?images=true", body, NDJSON).body.splitlines()
    images = [opened(base64.b64decode(json.loads(line)["image"].split(",")[1])) for line in lines]
    assert [(image.size, image.getpixel((0, 0))[0]) for image in images] == [
        ((60, 40), value) for value in greys
    ]
    assert "image" not in json.loads(shared.http("/v1/ocr?pages=1", body, NDJSON).body)
    refused = shared.http("/v1/ocr?images=true", body)
    assert refused.status == 400 and "x-ndjson" in refused.json()["error"]["message"]
