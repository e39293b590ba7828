"""A real engine process, and a test in the broker's place."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
import zmq

from shm import Owner, Store
from spillgate import Code
from spillgate.host.instance import Instance
from spillgate.host.plan import EnginePlan, ModelPlan, Plan
from spillgate.protocol import sockets, tensors, wire
from tests import scripted

PATIENCE = 60
LARGE = np.arange(tensors.SEGMENT_BYTES, dtype=np.uint8)
IMAGE = {"image": np.zeros((2, 2, 3), np.uint8)}


class Engine:
    def __init__(self, folder, model="Scripted", options=None, **plan):
        self.stage = scripted.Stage(folder)
        self.instance = Instance(folder)
        self.instance.runtime.mkdir(0o700)
        (folder / "segments").mkdir()
        self.store = Store(folder / "segments")
        self.owner = Owner(self.store)
        self.epochs = itertools.count(1)
        self.bind()
        engine = EnginePlan(
            id="e",
            model="m",
            class_path=f"{scripted.__file__}:{model}",
            python=sys.executable,
            cache_dir=str(folder),
            options={"folder": str(folder), "slowdown": 0.01, **(options or {})},
            **plan,
        )
        Plan("stack", {"m": ModelPlan([engine])}, None).write(self.instance.plan)
        command = [sys.executable, "-m", "engines", "serve", folder, "e"]
        self.process = subprocess.Popen(command, cwd=Path(scripted.__file__).parents[1])

    def bind(self):
        # With a context of its own, closing waits until the address is free again.
        self.socket = zmq.Context().socket(zmq.ROUTER)
        self.socket.bind(self.instance.address("engines"))
        self.epoch = next(self.epochs)

    def unbind(self):
        self.socket.context.destroy(0)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.unbind()
        self.owner.close()
        shutil.rmtree(self.instance.runtime)

    def tell(self, message, frames=()):
        sockets.send_parts(self.socket, [self.route, wire.encode(message), *frames])

    def beat(self):
        self.tell(wire.Heartbeat(self.epoch, self.store.root))

    def receive(self):
        assert self.socket.poll(PATIENCE * 1000)
        self.route, header, *self.frames = self.socket.recv_multipart()
        return wire.decode(wire.from_engine, header)

    def hear(self):
        """The next message that is not a ping."""
        deadline = time.monotonic() + PATIENCE
        while isinstance(message := self.receive(), wire.Ping):
            assert time.monotonic() < deadline
            self.beat()
        return message

    def reaches(self, state):
        while (hello := self.hear()).state != state:
            assert hello.state == "loading", hello
        return hello

    def run(self, scripts, arrays=None, threads=1):
        """Send one batch. `scripts` has the parameters of each run, by its id."""
        batch, name = [], self.owner.name
        inputs, frames = tensors.pack(arrays or {})
        for run, script in scripts.items():
            batch.append(wire.Work(run, inputs, script, f"{name}/{run}.r.", None))
        self.tell(wire.Run(batch, threads), frames)

    def hold(self, run, tag, arrays=None):
        """Start a job that lasts until the gate `tag` opens."""
        self.run({run: {"tag": tag, "gate": tag}}, arrays)
        self.until("start", tag)

    def until(self, event, tag):
        deadline = time.monotonic() + PATIENCE
        while tag not in self.stage.tags(event):
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def exit_code(self):
        return self.process.wait(PATIENCE)

    def last_words(self):
        self.exit_code()
        said = []
        while self.socket.poll(50):
            said.append(self.receive())
        return [message for message in said if not isinstance(message, wire.Ping)]


@pytest.fixture
def launch(tmp_path):
    with ExitStack() as stack:
        yield lambda *args, **plan: stack.enter_context(closing(Engine(tmp_path, *args, **plan)))


@pytest.fixture(scope="module")
def lasting(tmp_path_factory):
    with closing(Engine(tmp_path_factory.mktemp("engine"), concurrency=2)) as engine:
        engine.reaches("ready")
        yield engine


@pytest.fixture
def engine(lasting):
    """A ready engine that runs two batches at once. Tests leave it idle."""
    for path in Path(lasting.store.root, lasting.owner.name).iterdir():
        path.unlink()
    return lasting


# Jobs


def test_large_tensors_travel_in_segments_and_small_ones_in_frames(engine):
    arrays, name = {"large": LARGE, "small": LARGE[:3]}, engine.owner.name
    inputs, frames = tensors.pack(arrays, engine.store, f"{name}/1.")
    engine.tell(wire.Run([wire.Work(1, inputs, {}, f"{name}/1.r1.", None)], 1), frames)
    done = engine.hear()
    assert [t.segment for t in done.tensors.values()] == [f"{name}/1.r1.0", None]
    np.testing.assert_equal(tensors.unpack(done.tensors, engine.frames, engine.store), arrays)


def test_each_job_of_a_batch_has_an_outcome_of_its_own(engine):
    engine.run({1: {"fail": "unlucky"}, 2: {"unknown": 1}, 3: {}})
    outcomes = {message.job: message for message in (engine.hear() for _ in range(3))}
    assert outcomes[1].code == Code.INTERNAL_SERVER_ERROR and "unlucky" in outcomes[1].message
    assert outcomes[2].code == Code.INVALID_REQUEST and "unknown" in outcomes[2].message
    assert outcomes[3].data["batch"] == 2


def test_a_batch_that_raises_is_halved_until_the_job_at_fault_is_alone(engine):
    poison, frames = tensors.pack({"poison": np.array(1)})
    batch = [wire.Work(run, poison if run == 0 else {}, {}, None, None) for run in range(4)]
    engine.tell(wire.Run(batch, 1), frames)
    assert [engine.hear().failed_batches for _ in range(2)] == [1, 2]
    failed, *done = (engine.hear() for _ in batch)
    assert failed.job == 0 and "poisoned" in failed.message
    assert [(message.job, message.data["batch"]) for message in done] == [(1, 1), (2, 2), (3, 2)]


def test_a_job_whose_input_is_gone_counts_as_cancelled(engine):
    inputs = {"x": wire.Tensor("uint8", (1,), f"{engine.owner.name}/gone")}
    engine.tell(wire.Run([wire.Work(1, inputs, {}, None, None)], 1))
    assert engine.hear().code == Code.CANCELLED


def test_a_cancel_stops_its_own_job_and_not_the_one_beside_it(engine):
    engine.hold(1, "cancelled", {"x": LARGE})
    engine.hold(2, "beside")
    engine.tell(wire.Cancel(1))
    failed = engine.hear()
    assert (failed.job, failed.code, engine.store.usage()) == (1, Code.CANCELLED, (0, 0))
    engine.stage.open("beside")
    assert engine.hear().data["tag"] == "beside"


def test_a_cancel_that_crosses_its_result_is_not_answered(engine):
    engine.run({1: {}})
    assert engine.hear().job == 1
    engine.tell(wire.Cancel(1))
    engine.run({2: {"tag": "next"}})
    assert engine.hear().data["tag"] == "next"


def test_a_grant_reaches_a_running_job_and_pings_go_on_meanwhile(engine):
    engine.hold(1, "granted")
    engine.tell(wire.Grant(3))
    engine.until("threads 3", "granted")
    while engine.socket.poll(0):
        engine.receive()
    assert engine.receive() == wire.Ping()
    engine.stage.open("granted")
    assert engine.hear().data["threads"] == [1, 3]


def test_a_batch_starts_with_its_threads(engine):
    engine.run({1: {}}, threads=4)
    assert engine.hear().data["threads"] == [4]


def test_a_second_load_and_a_repeated_heartbeat_change_nothing(engine):
    engine.tell(wire.Load())
    engine.beat()
    engine.run({1: {}})
    assert isinstance(engine.hear(), wire.Done)
    assert len(engine.stage.tags("load")) == 1


def test_a_new_broker_hears_hello_once_the_old_jobs_have_stopped_and_nothing_of_them(engine):
    engine.hold(1, "orphan", {"x": LARGE})
    engine.unbind()
    engine.bind()
    hello = engine.hear()
    assert (hello.epoch, hello.state) == (engine.epoch, "ready")
    assert "orphan" in engine.stage.tags("stop") and engine.store.usage() == (0, 0)
    engine.run({1: {"tag": "again"}})
    assert engine.hear().data["tag"] == "again"


# Loading and stopping


def test_an_overflow_engine_loads_when_told_and_exits_when_unloaded(launch):
    engine = launch(tier="overflow", options={"load_gate": "load"}, max_batch=5)
    hello = engine.hear()
    assert (hello.state, hello.pid, hello.max_batch) == ("empty", engine.process.pid, 5)
    assert engine.stage.tags("load") == []
    engine.tell(wire.Load())
    assert engine.hear().state == "loading"
    engine.stage.open("load")
    hello = engine.hear()
    assert (hello.state, hello.warm_up[0]) == ("ready", 1.0)
    engine.tell(wire.Unload())
    assert [message.state for message in engine.last_words()] == ["stopping"]
    assert engine.exit_code() == 0


def test_a_stopping_engine_finishes_the_job_in_hand(launch):
    engine = launch()
    engine.reaches("ready")
    engine.hold(1, "last")
    engine.process.terminate()
    assert engine.hear().state == "stopping"
    engine.stage.open("last")
    assert [message.data["tag"] for message in engine.last_words()] == ["last"]
    assert engine.exit_code() == 0


def test_a_job_that_outlasts_the_grace_is_left_for_another_engine(launch):
    engine = launch(grace_seconds=0.01)
    engine.reaches("ready")
    engine.hold(1, "endless")
    engine.process.terminate()
    assert [message.state for message in engine.last_words()] == ["stopping"]
    assert engine.exit_code() == 0


def test_an_engine_over_its_memory_says_that_it_stops_before_it_gives_its_result(launch):
    engine = launch(max_memory_mb=1)
    engine.reaches("ready")
    engine.run({1: {}})
    stopping, done = engine.last_words()
    assert (stopping.state, type(done), engine.exit_code()) == ("stopping", wire.Done, 0)


def test_a_death_while_loading_leaves_a_mark_for_the_next_process(launch):
    engine = launch(options={"load_fault": "die"})
    assert engine.exit_code() == -signal.SIGKILL
    assert os.path.getsize(engine.instance.crashes / "e") == 1


# On a card


def test_a_wrong_known_answer_makes_an_engine_unavailable_with_the_remedy(launch):
    engine = launch("OnCard", {"on_card": "wrong answer"}, device="cuda:0")
    hello = engine.reaches("unavailable")
    assert (hello.problem, hello.out_of_memory) == ("it read nothing. Try the remedy.", False)


def test_a_card_that_still_works_survives_a_jobs_error_and_a_lack_of_memory(launch):
    engine = launch("OnCard", device="cuda:1")
    hello = engine.reaches("ready")
    assert (hello.known_answer, hello.networks["large"]) == ("it knows", "cuda:1")
    for error, code in [
        ("CUDA out of memory", Code.GPU_OUT_OF_MEMORY),
        ("CUDNN_STATUS_BAD_PARAM", Code.INTERNAL_SERVER_ERROR),
    ]:
        engine.run({1: {"card_error": error}}, IMAGE)
        assert engine.hear().code == code
    engine.run({2: {}}, IMAGE)
    assert isinstance(engine.hear(), wire.Done)


@pytest.mark.parametrize(
    "script",
    [
        {"card_error": "CUDA error: an illegal memory access was encountered"},
        {"card_error": "CUDNN_STATUS_EXECUTION_FAILED", "breaks": True},
    ],
    ids=["named", "hidden"],
)
def test_a_dead_cuda_context_ends_the_process_and_fails_no_job(launch, script):
    engine = launch("OnCard", device="cuda:0")
    engine.reaches("ready")
    engine.run({1: script, 2: {}}, IMAGE)
    assert (engine.last_words(), engine.exit_code()) == ([], 1)
