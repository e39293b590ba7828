"""The readers on a real card, in the environments that `make install-gpu` makes."""

import io

import pytest
from rapidfuzz.distance import Levenshtein

from spillgate.host.machine import visible_gpus
from tests.engines.structure.test_documents import PARAGRAPH, report
from tests.pages import blank, write
from tests.server import ROOT, wait_until
from tests.standins import paddle

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(1800)]

LINES = [f"Invoice {4800 + 7 * n} was paid" + " in full" * (n % 4) for n in range(24)]


def python_of(model):
    python = ROOT / ".venv-gpu" / model / "bin/python"
    if not visible_gpus() or not python.exists():
        pytest.skip(f"needs a card, and `make install-gpu GPU_MODELS={model}`")
    return python


def read(server, level, image):
    file = io.BytesIO()
    image.save(file, "PNG")
    reply = server.http(f"/v1/ocr?level={level}", file.getvalue())
    assert reply.status == 200, reply.body
    return reply.json()["pages"][0]


def on_the_card(serve, model, options, flags=()):
    pool = {"python": python_of(model), "options": options, "overflow": {"engines": 0}}
    server = serve({model: pool}, flags=flags, wait=False)
    wait_until(lambda: server.process.poll() is not None or server.answers("/ready"), 1500, 0.5)
    assert {engine["device"][:4] for engine in server.engines(model)} == {"cuda"}, server.log
    return server


def test_ocr_reads_pages_of_many_sizes_within_its_claim(serve):
    """The tests' weights are ONNX, so this downloads nothing."""
    python_of("ocr")
    server = on_the_card(serve, "ocr", {}, ["--models-dir", paddle.models()])
    for size in range(20, 64, 4):
        image = blank(30 * size, 45 * size)
        write(image, (size, size), LINES, size)
        text = read(server, "min", image)["text"]
        assert Levenshtein.normalized_distance(text, "\n".join(LINES)) < 0.02, text


@pytest.mark.parametrize("profile", ["light", "full"])
def test_structure_reads_text_and_a_table(serve, profile):
    """paddlepaddle-gpu needs the hubs' weights, which the first run downloads."""
    server = on_the_card(serve, "structure", {"profile": profile})
    page = read(server, "middle", report())
    assert page["profile"] == profile and " ".join(PARAGRAPH) in page["markdown"]
    assert "<td>Apple</td><td>12</td><td>3.50</td>" in page["markdown"]
