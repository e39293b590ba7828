"""`spillgate selftest`, on real models, and on scripted ones with a scripted card."""

import random
import re

import numpy as np
import pytest

from spillgate.cli.trials.agreement import difference
from spillgate.result import Result
from tests import cards, standins
from tests.standins import paddle


def report(output):
    """Each model's checks, as {subject: (mark, text)}."""
    found = {}
    for heading, *lines in map(str.splitlines, output.split("\n\n")[:-1]):
        rows = (re.fullmatch(r"  (\w+) +(.{14})(.*)", line).groups() for line in lines)
        found[heading] = {subject.strip(): (mark, text) for mark, subject, text in rows}
    return found


@pytest.mark.slow
def test_every_built_in_model_proves_itself(shell, models_dir):
    shell.configure(cache_dir=standins.CACHE, scheduler={"cores": 1})
    done = shell("selftest", "--models-dir", models_dir)
    assert done.returncode == 0, done.stdout + done.stderr
    found = report(done.stdout)
    assert list(found) == ["machine", "lama", "cv2", "ocr", "structure", "pdf"]
    for checks in list(found.values())[1:]:
        marks = [checks[name][0] for name in ("device", "known answer", "speed", "peak memory")]
        assert marks == ["ok"] * 4
    assert "equals the checkpoint" in found["lama"]["known answer"][1]
    assert shell.listing(".state") == []


@pytest.mark.slow
def test_a_recogniser_with_a_scrambled_dictionary_fails(shell):
    folder = paddle.linked(shell.folder / "models")
    paddle.with_dictionary(folder, lambda letters: random.Random(0).sample(letters, len(letters)))
    shell.configure(scheduler={"cores": 1}, pools={"pdf": {"engines": 1}})
    done = shell("selftest", "--models", "ocr,cv2", "--models-dir", "models")
    found = report(done.stdout)
    assert done.returncode == 1 and done.stdout.endswith("1 failure, 0 warnings\n")
    assert found["ocr"]["loading"][0] == "FAIL" and "read" in found["ocr"]["loading"][1]
    assert found["cv2"]["known answer"][0] == "ok"


@pytest.mark.slow
def test_with_a_card_it_compares_devices_batches_and_bursts(shell, stage):
    def pool(fault, **settings):
        options = {"sizes": [1000], "on_card": fault, "page_seconds": 0.01}
        return stage.on_card(options, max_batch=4, batch_delay_us=50_000, **settings)

    pools = {"right": pool(""), "drifts": pool("drifts"), "wrong": pool("wrong answer")}
    pools["mixes"] = pool("mixes up", overflow={"engines": 0})
    pools |= {"fails": pool("fails batches"), "dies": pool("dies of batches")}
    pools["only"] = stage.on_card({"sizes": [1000], "only_gpu": True}, overflow={})
    shell.configure(models=list(pools), pools=pools)
    shell.env |= cards.environment(shell.folder, cards.card(8))
    done = shell("selftest")
    found = report(done.stdout)
    assert done.returncode == 1
    assert "compute capability 8.6, driver 580, 7.7 of 8.0 GB free" in found["machine"]["GPU 0"][1]
    right = found["right"]
    assert {mark for mark, _ in right.values()} == {"ok"}
    assert right["device"][1] == "1 × cuda:0, 1 × cpu (overflow); on cuda:0: large, small"
    assert "in batches of up to 4" in right["batch"][1] and "8 jobs" in right["GPU and CPU"][1]
    assert re.search(r"with overflow, which took [1-9].* without it", right["burst"][1])
    assert "the whole card held 350 MB (it claims 1000)" in right["peak memory"][1]
    off = ("FAIL", "the results differ: image differs by up to 9")
    assert found["drifts"]["GPU and CPU"] == found["drifts"]["overflow"] == off
    assert (found["mixes"]["batch"][0], found["mixes"]["GPU and CPU"][0]) == ("FAIL", "ok")
    assert found["fails"]["batch"][0] == "FAIL" and "fails on batches" in found["fails"]["batch"][1]
    assert found["dies"]["batch"][0] == "FAIL" and "died" in found["dies"]["batch"][1]
    assert {mark for mark, _ in found["only"].values()} == {"ok"}
    assert found["wrong"]["loading"][0] == "FAIL" and "nothing" in found["wrong"]["loading"][1]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (Result({"a": np.uint8([0, 255])}), Result({"a": np.uint8([2, 253])}), True),
        (Result({"a": np.uint8([0])}), Result({"a": np.uint8([255])}), False),
        (Result({"a": np.uint8([0, 1])}), Result({"a": np.uint8([1, 0])}), False),
        (Result({"a": np.int64([7])}), Result({"a": np.int64([8])}), False),
        (Result({"a": np.float32([100, 0])}), Result({"a": np.float32([100, 0.5])}), True),
        (Result({"a": np.float32([1])}), Result({"a": np.float32([np.nan])}), False),
        (Result({"a": np.zeros(1)}), Result({"a": np.zeros(2)}), False),
        (Result(data={"text": "a", "box": 1}), Result(data={"text": "a", "box": 2}), True),
        (Result(data={"text": "a"}), Result(data={"text": "b"}), False),
        (Result(data={"p": [0.5, "cat"]}), Result(data={"p": [0.501, "cat"]}), True),
        (Result(data={"p": [0.5, "cat"]}), Result(data={"p": [0.6, "cat"]}), False),
    ],
)
def test_results_agree_as_far_as_rounding_allows(one, other, alike):
    assert (difference(one, other) is None) == alike
