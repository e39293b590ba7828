"""How the launcher fits the pools to machines that the tests do not have."""

from collections import Counter

from spillgate.host.machine import Gpu, Machine
from spillgate.host.plan import Description
from spillgate.launch.pools import plan_pools
from spillgate.settings import Settings

ABOUT = {
    "lama": Description(None, 1000, 3000, True, {}, 1000),
    "ocr": Description(None, 1000, 4000, True, {"size": "medium"}, 2000),
    "cv2": Description(None, 100),
}
CARD = Gpu(0, "small", 6000)


def plan(box, models=("lama", "ocr"), about=ABOUT, **settings):
    settings = Settings(models=list(models), **settings)
    return plan_pools(settings, box, {model: about[model] for model in models})


def shape(pool):
    return Counter((engine.device, engine.tier) for engine in pool.engines)


def test_without_a_gpu_each_model_gets_an_engine_for_each_core():
    pools = plan(Machine(4, 32_000), ["lama", "ocr", "cv2"])
    assert [shape(pool) for pool in pools.values()] == [{("cpu", "primary"): 4}] * 3


def test_memory_caps_the_engines_but_every_model_gets_one():
    assert [len(pool.engines) for pool in plan(Machine(8, 6_300)).values()] == [3, 2]
    assert [len(pool.engines) for pool in plan(Machine(8, 500)).values()] == [1, 1]


def test_models_take_the_card_in_order_while_they_fit():
    pools = plan(Machine(4, 64_000, (CARD,)), ["ocr", "lama"])
    assert shape(pools["ocr"]) == {("cuda:0", "primary"): 1, ("cpu", "overflow"): 3}
    assert pools["ocr"].engines[-1].options == {"size": "medium"}
    assert shape(pools["lama"]) == {("cpu", "primary"): 4}
    assert "2000 MB are left" in pools["lama"].warning


def test_several_cards_and_several_engines_on_each():
    box = Machine(8, 64_000, (CARD, Gpu(1, "small", 6000)))
    pools = {"lama": {"gpus": [0, 1], "engines": 2}}
    lama = plan(box, ["lama"], pools=pools, overflow={"enabled": False})["lama"]
    assert shape(lama) == {("cuda:0", "primary"): 2, ("cuda:1", "primary"): 2}
    assert len({engine.id for engine in lama.engines}) == 4


def test_a_runtime_that_cannot_use_the_card_is_pointed_out():
    about = {"lama": Description(None, 1000, 3000, can_use_gpu=False)}
    assert "make install-gpu" in plan(Machine(2, 8000, (CARD,)), ["lama"], about)["lama"].warning


def test_a_demand_for_a_missing_gpu_is_not_met_with_a_cpu():
    lama = plan(Machine(2, 8000), ["lama"], pools={"lama": {"device": "cuda"}})["lama"]
    assert lama.stage == "unavailable" and "no GPU" in lama.problem


def test_tier_is_apart_from_device():
    pools = {"ocr": {"engines": 1, "overflow": {"engines": 2, "options": {"size": "tiny"}}}}
    ocr = plan(Machine(2, 8000), ["ocr"], pools=pools)["ocr"]
    assert shape(ocr) == {("cpu", "primary"): 1, ("cpu", "overflow"): 2}
    assert [engine.options for engine in ocr.engines] == [{}, {"size": "tiny"}, {"size": "tiny"}]
