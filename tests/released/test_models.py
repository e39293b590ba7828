"""The release's example, and a user's models that declare nothing, wherever they were served."""

import base64
import io

import msgpack
import numpy as np
import pytest
from PIL import Image

from tests.released.stacks import pdf, picture, png

RED = [255, 0, 0]
GREY = np.full((8, 12, 3), 70, np.uint8)
MASK = np.eye(8, 12, dtype=np.uint8) * 255
FILLED = np.where(MASK[..., None], RED, GREY)
TEXTS = {"grey": "灰 70", "ocr": "灰 70", "proofreader": "assistant: shade 1 of 4"}


def infer(server, model, arrays, params=None):
    tensors = {
        name: {"dtype": str(array.dtype), "shape": array.shape, "data": array.tobytes()}
        for name, array in arrays.items()
    }
    body = msgpack.packb({"tensors": tensors, "params": params or {}})
    reply = server.http(f"/v1/infer/{model}", body, {"Content-Type": "application/msgpack"})
    assert reply.status == 200, reply.body
    return msgpack.unpackb(reply.body)


def read(server, query, file, headers=None):
    reply = server.http(f"/v1/ocr?{query}", file, headers)
    assert reply.status == 200, reply.body
    return reply.json()


async def test_the_example_straightens_a_page(open_server):
    page = np.full((600, 800, 3), 255, np.uint8)
    page[100:500:25, 100:700] = 0
    crooked = {"image": np.asarray(Image.fromarray(page).rotate(3.25, fillcolor="white"))}
    params, expected = {"max_degrees": 5}, {"degrees": -3.25}
    assert infer(open_server, "deskew", crooked, params)["data"] == expected
    with open_server.client() as client:
        result = client.infer("deskew", crooked, params)
    assert (result.data, result.tensors["image"].shape) == (expected, page.shape)
    async with open_server.async_client() as client:
        assert (await client.infer("deskew", crooked, params)).data == expected


@pytest.mark.parametrize("model", TEXTS)
class TestAReader:
    async def test_takes_tensors(self, open_server, model):
        assert infer(open_server, model, {"image": GREY})["data"]["text"] == TEXTS[model]
        with open_server.client() as client:
            page = client.ocr(GREY, model=model)
        assert (page["page"], page["text"], page["asked"]) == (1, TEXTS[model], {})
        async with open_server.async_client() as client:
            assert await client.ocr(GREY, model=model) == page

    def test_reads_a_picture(self, open_server, model):
        [page] = read(open_server, f"model={model}&direction=vertical", picture(70))["pages"]
        assert (page["text"], page["model"]) == (TEXTS[model], model)
        assert page["asked"] == {"level": "min", "direction": "vertical"}

    def test_reads_a_pdf(self, open_server, model):
        pages = read(open_server, f"model={model}&pages=2-", pdf(13, 70, 70))["pages"]
        assert [(p["page"], p["text"]) for p in pages] == [(2, TEXTS[model]), (3, TEXTS[model])]

    def test_reads_a_task(self, open_server, model):
        task = open_server.outcome(open_server.submit(f"min?model={model}", pdf(70, 70)))
        assert task["result"]["text"] == f"{TEXTS[model]}\n\n{TEXTS[model]}"


@pytest.mark.parametrize("model", ["grey", "proofreader"])
@pytest.mark.parametrize("level", ["middle", "max"])
def test_a_named_reader_is_given_any_level_and_a_tasks_text_fields(open_server, model, level):
    asked = {"level": level, "direction": "auto"}
    assert read(open_server, f"model={model}&level={level}", pdf(70))["pages"][0]["asked"] == asked
    task_id = open_server.submit(f"{level}?model={model}&custom_prompt=hello", picture(70))
    [page] = open_server.outcome(task_id)["result"]["pages"]
    assert page["asked"] == asked | {"language": "zh", "custom_prompt": "hello"}


@pytest.mark.parametrize(
    ("level", "model"), [("min", "ocr"), ("middle", "structure"), ("max", "structure")]
)
def test_a_reader_under_a_built_in_name_serves_that_names_levels(open_server, level, model):
    [page] = read(open_server, f"level={level}", picture(70))["pages"]
    assert (page["model"], page["asked"]) == (model, {"level": level, "direction": "auto"})
    [stored] = open_server.outcome(open_server.submit(level, picture(70)))["result"]["pages"]
    assert stored == page | {"file": 1}


def test_a_reader_named_ocr_is_the_clients_default(open_server):
    with open_server.client() as client:
        assert client.ocr(GREY)["model"] == "ocr"


@pytest.mark.parametrize("level", ["min", "middle", "max"])
def test_a_reader_named_deepseek_ocr_serves_every_level_and_pdfs(keyed_server, level):
    [page] = read(keyed_server, f"level={level}", pdf(70), {"X-API-Key": "first-key"})["pages"]
    assert (page["model"], page["asked"]["level"]) == ("deepseek-ocr", level)


def test_an_inpainter_serves_iopaints_routes(open_server):
    files = {"image": png(GREY), "mask": png(MASK)}
    body = {name: base64.b64encode(file).decode() for name, file in files.items()}
    reply = open_server.http("/api/v1/inpaint", body | {"cv2_radius": 3})
    assert (reply.status, reply.headers["X-Model"]) == (200, "red"), reply.body
    assert np.array_equal(Image.open(io.BytesIO(reply.body)), FILLED)
    assert open_server.http("/api/v1/model").json()["name"] == "red"
    assert open_server.http("/api/v1/model", {"name": "red"}).json()["name"] == "red"
    offered = open_server.http("/api/v1/server-config").json()["modelInfos"]
    assert [model["name"] for model in offered] == ["red"]


@pytest.mark.parametrize("params", [{}, {"hd_strategy": "Crop"}])
def test_an_inpainter_takes_tensors(open_server, params):
    result = infer(open_server, "red", {"image": GREY, "mask": MASK}, params)
    assert result["tensors"]["image"]["data"] == FILLED.astype(np.uint8).tobytes()


@pytest.mark.parametrize("model", [None, "red"])
async def test_an_inpainter_serves_the_clients(open_server, model):
    with open_server.client() as client:
        assert np.array_equal(client.inpaint(GREY, MASK, model=model), FILLED)
    async with open_server.async_client() as client:
        assert np.array_equal(await client.inpaint(GREY, MASK, model=model), FILLED)
