"""Each built-in class under another pool's name: on every route, as a task, and by the clients."""

import numpy as np
import pytest

from engines.vlm.pictures import PHRASE
from spillgate.catalog import BUILT_IN
from tests import standins
from tests.pages import draw_lines
from tests.pictures import boxes, infer_body, infer_result, inpaint_body, photo, pixels, saved
from tests.server import ROOT, Server

pytestmark = pytest.mark.slow

TEXT = "Invoice 4821 is paid"
IMAGE, MASK = photo(96, 64), boxes(96, 64, (30, 20, 20, 20))
CLASSES = {
    "paint": BUILT_IN["lama"],
    "fill": BUILT_IN["cv2"],
    "layout": BUILT_IN["structure"],
    "lines": BUILT_IN["ocr"],
    "paper": BUILT_IN["pdf"],
    "both": "engines.readers:CpuReaders",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, models_dir):
    pools = {name: {"class": path, "engines": 1} for name, path in CLASSES.items()}
    settings = {"models": list(pools), "pools": pools, "cache_dir": standins.CACHE}
    with Server(tmp_path_factory.mktemp("names"), settings, ["--models-dir", models_dir]) as server:
        yield server


@pytest.mark.parametrize("kind", ["PNG", "PDF"])
@pytest.mark.parametrize(
    ("level", "named", "model"),
    [
        ("min", None, "lines"),
        ("middle", None, "layout"),
        ("max", None, "layout"),
        ("min", "layout", "layout"),
        ("min", "both", "both"),
        ("middle", "both", "both"),
    ],
)
def test_the_readers(server, kind, level, named, model):
    file, query = saved(np.asarray(draw_lines([TEXT])), kind), f"model={named}" * bool(named)
    reply = server.http(f"/v1/ocr?level={level}&{query}", file)
    assert (reply.headers["X-Model"], reply.json()["pages"][0]["text"]) == (model, TEXT)
    task = server.outcome(server.submit(f"{level}?language=en&{query}", file))
    assert task["result"]["pages"][0]["text"] == TEXT
    with server.client() as client:
        assert client.read(file, level=level, model=named) == reply.json()
    assert server.model("pdf")["completed"] == 0
    assert kind == "PNG" or server.model("paper")["completed"]


def test_the_inpainters(server):
    def fill(**fields):
        reply = server.http("/api/v1/inpaint", inpaint_body(IMAGE, MASK, **fields))
        return reply.headers["X-Model"], pixels(reply.body)

    model, painted = fill()
    assert model == "paint" and (painted != IMAGE).any()
    listed = server.http("/api/v1/server-config").json()["modelInfos"]
    assert [info["name"] for info in listed] == ["paint", "fill"]
    assert server.http("/api/v1/model", {"name": "fill"}).status == 200
    (model, near), (_, far) = fill(cv2_radius=1), fill(cv2_radius=9)
    assert model == "fill" and (near != far).any()
    options = {"hd_strategy": "Original", "cv2_radius": 9}
    reply = server.http("/v1/infer/fill", infer_body({"image": IMAGE, "mask": MASK}, options))
    assert (infer_result(reply.body)[0]["image"] == far).all()
    with server.client() as client:
        assert (client.inpaint(IMAGE, MASK, options, model="fill") == far).all()
        assert (client.inpaint(IMAGE, MASK) == painted).all()


def test_each_has_a_fingerprint_of_its_own_and_the_command_line_finds_it(server):
    models = server.stats()["models"]
    assert len({models[name]["fingerprint"] for name in CLASSES} - {None}) == len(CLASSES)
    (server.folder / "a.png").write_bytes(saved(np.asarray(draw_lines([TEXT]))))
    assert server.cli("ocr", "a.png", "--level", "middle").stdout.strip() == TEXT


def test_the_vision_model_with_a_scripted_core(serve, tmp_path):
    mortal = {"class": f"{ROOT}/tests/engines/vlm/mortal.py:Mortal", "engines": 1}
    server = serve({"vision": mortal | {"options": {"model": tmp_path / "none"}}})
    file = saved(IMAGE, "PDF")
    assert server.http("/v1/ocr?level=middle", file).json()["text"] == PHRASE
    task = server.outcome(server.submit("max?custom_prompt=Read&image_name=A", file))
    assert PHRASE in task["result"]["text"] and server.http("/health").json()["model_loaded"]
