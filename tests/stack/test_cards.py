"""Real stacks on scripted cards: what becomes of a model that goes wrong on one."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spillgate import Code, SpillgateError
from tests import cards
from tests.cards import card
from tests.server import wait_until

IMAGE = {"image": np.zeros((4, 4, 3), np.uint8)}


@pytest.fixture
def on_cards(serve, tmp_path):
    def start(pools, *scripted, **options):
        return serve(pools, env=cards.environment(tmp_path, *scripted or [card(8)]), **options)

    return start


def ran_on(server, model, **params):
    with server.client() as client:
        return client.infer(model, IMAGE, params, timeout=120).engine


def shape(server, model):
    return [engine["id"] for engine in server.engines(model)]


def test_a_model_that_fails_gives_its_room_to_the_next_and_loses_no_job(on_cards, stage):
    failing = {"on_card": "wrong answer", "load_gate": "load"}
    pools = {"first": stage.on_card(failing, overflow={"engines": 0}), "next": stage.on_card()}
    server = on_cards(pools, wait=False)
    wait_until(lambda: "first 0" in stage.tags("load"), 120)
    assert ran_on(server, "next") == "next-cpu-0"
    with ThreadPoolExecutor() as threads:
        early = threads.submit(ran_on, server, "first")
        wait_until(lambda: server.model("first")["queued"])
        assert not server.answers("/ready")
        stage.open("load")
        assert early.result() == "first-cpu-0"
    wait_until(lambda: server.answers("/ready"), 120)
    assert shape(server, "first") == ["first-cpu-0"]
    assert shape(server, "next") == ["next-overflow-0", "next-gpu0-0"]
    assert ran_on(server, "next") == "next-gpu0-0"
    models = server.http("/health").json()["models"]
    assert models["first"]["warning"] == (
        "It runs on the CPUs: it failed on GPU 0: it read nothing. Try the remedy."
    )
    assert models["next"]["warning"] is None


def test_each_way_of_failing_on_a_card_is_answered_and_reported(on_cards, stage):
    small = {"sizes": [1000]}
    pools = {
        "large": stage.on_card({"sizes": [6000, 4000, 3000], "really_fits": 3000}),
        "absent": stage.on_card(small | {"on_card": "no weights", "only_gpu": True}),
        "fallen": stage.on_card(small | {"on_card": "falls"}),
        "half": stage.on_card(small | {"on_card": "half falls"}),
    }
    server = on_cards(pools, card(80, slices=[None, 10]), overflow={"enabled": False})
    stats = server.stats()
    models, engines = stats["models"], {engine["model"]: engine for engine in stats["engines"]}
    assert (engines["large"]["device"], engines["large"]["gpu_claim_mb"]) == ("cuda:0", 3000)
    assert "ran out of memory, it leaves out its extras." in models["large"]["warning"]
    assert stage.tags("load").count("large MIG-01cc-dd") == 3
    assert "the card's weights cannot be had" in models["absent"]["problem"]
    assert engines["fallen"]["device"] == "cpu"
    assert "computes on the CPU" in models["fallen"]["warning"]
    assert engines["half"]["networks"] == {"large": "cuda:0", "small": "cpu"}
    assert engines["half"]["known_answer"] == "it knows"
    assert "on the CPU, and not on the GPU: small" in models["half"]["warning"]


@pytest.mark.slow
def test_an_engine_with_nowhere_else_to_go_stays_and_its_overflow_says_so(on_cards, stage):
    pools = {"own": stage.on_card({"on_card": "wrong answer", "sizes": [1000]}, device="cuda")}
    pools["other"] = stage.on_card({"sizes": [3000, 2500, 2000], "really_fits": 2000})
    server = on_cards(pools)
    assert ran_on(server, "own") == "own-overflow-0"
    assert "own-gpu0-0 is unavailable: it read nothing" in server.model("own")["warning"]
    report = server.cli("doctor").stdout
    assert "own-gpu0-0 is unavailable" in " ".join(report.split())


def test_a_dead_context_ends_the_engine_and_a_full_card_does_not(on_cards, stage):
    server = on_cards({"own": stage.on_card()})

    def pid():
        return wait_until(lambda: (e := server.engines("own")[0])["state"] == "ready" and e["pid"])

    first = pid()
    assert ran_on(server, "own", card_error="CUFFT_INTERNAL_ERROR") == "own-overflow-0"
    with pytest.raises(SpillgateError, match="a plain fault") as raised:
        ran_on(server, "own", card_error="a plain fault")
    assert raised.value.code == Code.INTERNAL_SERVER_ERROR and pid() == first

    assert ran_on(server, "own", card_error="CUDA error: an illegal memory access was encountered")
    assert (second := pid()) != first
    assert ran_on(server, "own", card_error="CUDNN_STATUS_EXECUTION_FAILED", breaks=True)
    assert pid() != second
    assert server.model("own")["failed"] == 1


def test_cudas_words_in_an_error_end_no_engine_that_still_works(shared):
    (before,) = shared.engines("echo")
    with pytest.raises(SpillgateError, match="device-side assert") as raised:
        ran_on(shared, "echo", fail="the backend said: device-side assert triggered")
    assert raised.value.code == Code.INTERNAL_SERVER_ERROR
    assert shared.engines("echo")[0]["pid"] == before["pid"]


@pytest.mark.slow
def test_a_launcher_that_dies_leaves_nobody_waiting(on_cards, stage):
    pools = {"own": stage.on_card({"on_card": "wrong answer", "load_gate": "load"})}
    server = on_cards(pools, overflow={"enabled": False}, wait=False)
    wait_until(lambda: "own 0" in stage.tags("load"), 120)
    (launcher,) = (p for p in server.processes() if "spillgate.launch" in p.cmdline())
    os.kill(launcher.pid, signal.SIGKILL)
    stage.open("load")
    with pytest.raises(SpillgateError, match="it read nothing"):
        ran_on(server, "own")
    server.cli("ctl", "start", "launcher")
    wait_until(lambda: shape(server, "own") == ["own-cpu-0"], 120)
    assert ran_on(server, "own") == "own-cpu-0"
