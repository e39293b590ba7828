import asyncio
import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spillgate import Client, Code, SpillgateError
from spillgate.protocol.wire import ITEM_SIZES
from tests.pictures import boxes, photo
from tests.server import wait_until

LARGE = np.arange(300_000, dtype=np.int32).reshape(500, 600)


@pytest.mark.parametrize("shared_memory", [True, False])
def test_tensors_of_every_kind_come_back_as_they_went(shared, shared_memory):
    tensors = {dtype: np.arange(7).astype(dtype) for dtype in ITEM_SIZES}
    tensors |= {"large": LARGE, "strided": LARGE[::2, ::-3].T, "big-endian": LARGE.astype(">i4")}
    tensors |= {"scalar": np.float32(2.5), "empty": np.zeros((0, 3))}
    with shared.client(shared_memory=shared_memory) as client:
        result = client.infer("echo", tensors, {"tag": "中文"})
    assert result.data["tag"] == "中文" and result.engine == "echo-cpu-0"
    for name, sent in tensors.items():
        got = result.tensors[name]
        assert got.dtype.name == sent.dtype.name and np.array_equal(got, sent)
        assert got.flags.writeable and got.flags.aligned
    assert shared.stats()["shm"]["segments"] == 0


def test_threads_share_a_client_and_each_gets_its_own_answer(shared):
    with shared.client() as client, ThreadPoolExecutor(6) as threads:
        results = threads.map(lambda n: client.infer("echo", {"x": LARGE + n}), range(60))
        assert [int(result.tensors["x"][0, 0]) for result in results] == list(range(60))


def test_more_jobs_than_the_window_come_back_in_order(shared):
    with shared.client() as client:
        results = client.infer_many("echo", [{"n": np.array(n)} for n in range(300)])
    assert [int(result.tensors["n"]) for result in results] == list(range(300))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_its_parents_client(shared):
    with shared.client() as client:
        client.infer("echo", {})

        def child():
            assert client.infer("echo", {"x": LARGE}).tensors["x"].sum() == LARGE.sum()

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(30)
        assert process.exitcode == 0
        assert client.infer("echo", {"x": LARGE}).tensors["x"].shape == LARGE.shape


IMAGE, MASK = photo(40, 30), boxes(40, 30, (5, 5, 9, 9))


@pytest.mark.parametrize(
    ("model", "tensors", "params", "code", "cause"),
    [
        ("cv2", {"image": IMAGE / 255, "mask": MASK}, {}, "INVALID_REQUEST", "dtype float64"),
        ("cv2", {"image": MASK, "mask": MASK}, {}, "INVALID_REQUEST", r"takes \(H, W, 3\)"),
        ("cv2", {"image": IMAGE, "mask": MASK.T}, {}, "INVALID_REQUEST", r"takes \(30, 40\)"),
        ("cv2", {"image": IMAGE[:0], "mask": MASK[:0]}, {}, "INVALID_REQUEST", r"shape \(0, 40"),
        ("cv2", {"image": IMAGE}, {}, "INVALID_REQUEST", "mask"),
        ("cv2", {"image": IMAGE, "mask": MASK}, {"r": 1}, "INVALID_REQUEST", "r: unknown key"),
        ("echo", {"x": np.array(["a"])}, {}, "INVALID_REQUEST", "dtype <U1"),
        ("echo", {}, {"tag": object()}, "INVALID_REQUEST", "object cannot be sent"),
        ("echo", {"x": LARGE}, {"fail": "on purpose"}, "INTERNAL_SERVER_ERROR", "on purpose"),
        ("lamma", {"x": LARGE}, {}, "UNKNOWN_MODEL", "'lamma'; there are: cv2, echo"),
    ],
)
def test_an_error_names_its_cause_and_the_next_job_succeeds(
    shared, model, tensors, params, code, cause
):
    with shared.client() as client:
        with pytest.raises(SpillgateError, match=cause) as raised:
            client.infer(model, tensors, params)
        assert raised.value.code == code
        assert client.inpaint(IMAGE, MASK).shape == IMAGE.shape
        assert client.stats()["shm"]["segments"] == 0


def test_a_timeout_stops_the_running_model(shared, shared_stage):
    with shared.client() as client, pytest.raises(SpillgateError) as raised:
        client.infer("echo", {"x": LARGE}, {"tag": "timeout", "gate": "never"}, timeout=1)
    assert raised.value.code == Code.DEADLINE_EXCEEDED
    shared.wait_until_idle()
    assert "timeout" in shared_stage.tags("stop")


async def test_a_cancelled_task_stops_its_job_and_no_other(shared, shared_stage):
    async with shared.async_client() as client:
        held = asyncio.create_task(
            client.infer("echo", {"x": LARGE}, {"tag": "task", "gate": "never"})
        )
        await asyncio.to_thread(wait_until, lambda: "task" in shared_stage.tags("start"))
        other = asyncio.create_task(client.infer("echo", {"x": LARGE + 1}))
        await asyncio.sleep(0)
        held.cancel()
        assert (await other).tensors["x"][0, 0] == 1
        assert "task" in shared_stage.tags("stop")
        assert (await client.stats())["shm"]["segments"] == 0


def test_a_killed_client_has_its_job_stopped_and_its_segments_swept(shared, shared_stage):
    script = f"""
import numpy, spillgate
client = spillgate.Client(state_dir={str(shared.state)!r})
client.infer_many("echo", [{{"x": numpy.ones(99999)}}] * 3, {{"tag": "killed", "gate": "never"}})
"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        wait_until(lambda: "killed" in shared_stage.tags("start"))
        wait_until(lambda: shared.stats()["shm"]["segments"] == 3)
        process.kill()
    shared.wait_until_idle()
    assert shared_stage.tags("stop").count("killed") == shared_stage.tags("start").count("killed")


def test_without_a_server_the_error_says_so(tmp_path):
    with (
        Client(state_dir=tmp_path, patience=0.3) as client,
        pytest.raises(SpillgateError) as raised,
    ):
        client.stats()
    assert raised.value.code == Code.BROKER_UNAVAILABLE and "spillgate up" in raised.value.message


def test_importing_the_client_loads_nothing_heavy():
    heavy = {"torch", "paddle", "cv2", "aiohttp", "pydantic", "PIL"}
    script = f"import spillgate, sys; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_an_array_from_the_client_is_sent_without_a_copy_and_freed_when_dropped(
    shared, shared_stage
):
    with shared.client() as client, ThreadPoolExecutor() as threads:
        array = client.empty(LARGE.shape, LARGE.dtype)
        array[:] = LARGE
        params = {"tag": "no copy", "gate": "no copy"}
        jobs = threads.submit(client.infer_many, "echo", [{"x": array}] * 3, params)
        wait_until(lambda: shared.model("echo")["queued"] == 2)
        assert shared.stats()["shm"] == {"segments": 1, "bytes": LARGE.nbytes}
        shared_stage.open("no copy")
        assert all(np.array_equal(result.tensors["x"], LARGE) for result in jobs.result())
        assert np.array_equal(client.infer("echo", {"x": array[3:]}).tensors["x"], LARGE[3:])
        del array, jobs
        assert shared.stats()["shm"]["segments"] == 0


def test_a_client_that_was_paused_does_not_blame_the_broker(shared, shared_stage):
    script = f"""
import spillgate
client = spillgate.Client(state_dir={str(shared.state)!r}, patience=1)
print(client.infer("echo", {{}}, {{"tag": "paused", "gate": "paused"}}).data["tag"])
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        wait_until(lambda: "paused" in shared_stage.tags("start"))
        caller.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        caller.send_signal(signal.SIGCONT)
        shared_stage.open("paused")
        assert caller.stdout.read() == b"paused\n"
