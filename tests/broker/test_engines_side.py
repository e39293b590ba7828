"""The broker's side of its engines, on real sockets and segments, with no scheduler."""

import os
import time

import pytest

from broker.clients import Submission
from broker.engines import ABSENT_SECONDS, Engines
from broker.scheduler import events as ev
from spillgate import Code
from spillgate.host.machine import Gpu
from spillgate.host.plan import EnginePlan, ModelPlan, Plan
from spillgate.protocol import tensors, wire
from spillgate.settings import Settings
from spillgate.signature import Input
from tests.broker.peers import LARGE, SMALL, FarEnd

CARD = Gpu(index=0, name="card", free_mb=8000)


class Side:
    def __init__(self, store, owner):
        self.events, self.ends = [], []
        self.store, self.owner = store, owner
        settings = Settings(models=["m"], pools={"m": {"class": "mine:Model"}})
        self.engines = Engines(store, settings, self.events.append)

    def plan(self, *names, gpu=None, stage="launched", **pool):
        fields = {"model": "m", "class_path": "mine:Model", "python": "", "cache_dir": ""}
        engines = [EnginePlan(id=name, gpu=gpu, **fields) for name in names]
        plan = Plan("stack", {"m": ModelPlan(engines, stage, **pool)}, None)
        return self.engines.expect(plan, time.monotonic())

    def connect(self, name="e", state="ready", **fields):
        self.ends.append(end := FarEnd(self.engines.router, wire.to_engine))
        self.hello(end, name, state, **fields)
        return end

    def hello(self, end, name="e", state="ready", epoch=None, **fields):
        epoch = epoch or end.peer.epoch
        hello = wire.Hello(epoch, name, os.getpid(), "m", "cpu", "primary", state, **fields)
        self.engines.hello(*end.say(hello)[:2])

    def start(self, end, run, name="e"):
        """Give an engine a run, and have it write its result."""
        submit = wire.Submit(1, "m", owner=self.owner.name)
        self.engines.start(ev.Start(name, [(run, 0)]), {0: Submission(None, submit, [])})
        (work,) = end.hear().batch
        return wire.Done(run, tensors.pack({"x": LARGE}, self.store, work.results)[0])

    def report(self, end, message):
        return self.engines.ended(*end.say(message))

    def states(self, name="e"):
        changes = (event for event in self.events if isinstance(event, ev.EngineChanged))
        return [change.state for change in changes if change.spec.id == name]


@pytest.fixture
def side(store, owner):
    side = Side(store, owner)
    yield side
    for holder in (*side.ends, side.engines.router):
        holder.socket.close(0)


def test_a_planned_engine_is_starting_until_its_hello_says_what_it_can_do(side):
    side.plan("e")
    inputs = {"image": Input("uint8", ("N",))}
    side.connect(concurrency=2, max_batch=8, warm_up=(1.0, 0.5), inputs=inputs)
    side.plan("e")
    assert side.states() == ["starting", "ready"]
    change = side.events[-1]
    assert (change.spec.concurrency, change.spec.max_batch, change.warm_up) == (2, 8, (1.0, 0.5))
    assert side.engines.signatures["m"] == inputs


def test_a_hello_of_an_old_epoch_only_gets_the_new_epoch(side, store):
    end = side.connect(epoch=1)
    assert end.heard() == [wire.Heartbeat(end.peer.epoch, store.root)]
    assert side.events == []


def test_a_pool_that_could_not_be_launched_is_unavailable_with_the_cause(side):
    side.plan("e", stage="unavailable", problem="no weights")
    assert (side.states(), side.events[0].problem) == (["unavailable"], "no weights")


@pytest.mark.parametrize(("stage", "later"), [("launched", ["unavailable"]), ("fetching", [])])
def test_an_engine_that_never_comes_is_given_up_once_unless_its_weights_are_coming(
    side, stage, later
):
    side.plan("e", stage=stage)
    side.engines.housekeep(time.monotonic())
    assert side.states() == ["starting"]
    for overdue in (1, 2):
        side.engines.housekeep(time.monotonic() + ABSENT_SECONDS + overdue)
    assert side.states() == ["starting", *later]


def test_a_batch_carries_each_jobs_own_frames_and_names_for_its_results(side, owner):
    end = side.connect()
    submissions = {}
    for job, name in enumerate([owner.name, None]):
        inputs, frames = tensors.pack({"x": SMALL + job})
        submit = wire.Submit(7, "m", inputs, {"n": job}, owner=name, request_id=f"r{job}")
        submissions[job] = Submission(None, submit, frames)
    for _ in range(2):  # as when its jobs are tried again
        side.engines.start(ev.Start("e", [(40, 0), (41, 1)], threads=3), submissions)
        run = end.hear()
        assert run.threads == 3
        assert [(w.job, w.params, w.results, w.request_id) for w in run.batch] == [
            (40, {"n": 0}, f"{owner.name}/7.r40.", "r0"),
            (41, {"n": 1}, None, "r1"),
        ]
        assert [tensors.unpack(w.tensors, end.frames, None)["x"][0] for w in run.batch] == [0, 1]


def test_a_run_ends_once_and_only_by_its_own_engines_word(side):
    end, other, stranger = side.connect(), side.connect("other"), side.connect(epoch=1)
    done = side.start(end, 5)
    assert side.report(other, done) is None and side.report(stranger, done) is None
    assert side.report(end, wire.Failed(None, Code.PROTOCOL_ERROR, "")) is None
    peer, arrived, frames = end.say(done)
    assert side.engines.ended(peer, arrived, frames) == ev.RunEnded(5)
    assert arrived.engine == "e"
    assert side.report(end, done) is None


def test_a_failure_keeps_its_code_message_and_delay(side):
    end = side.connect()
    side.start(end, 5)
    error = side.report(end, wire.Failed(5, "ITS_OWN", "why", 2.0)).error
    assert (error.code, error.message, error.retry_after) == ("ITS_OWN", "why", 2.0)


def test_a_result_that_could_not_be_read_leaves_no_segment(side, store):
    end = side.connect()
    side.start(end, 5)
    assert side.report(end, wire.Failed(5, Code.PROTOCOL_ERROR, "")).run == 5
    assert store.usage() == (0, 0)


@pytest.mark.parametrize("fault", ["not the sender's own", "its tensor needs", "0 were sent"])
def test_a_result_whose_bytes_are_not_there_fails_its_job(side, owner, fault):
    end = side.connect()
    done = side.start(end, 5)
    done.tensors["x"] = {
        "not the sender's own": wire.Tensor("uint8", (1,), f"{owner.name}/2.0"),
        "its tensor needs": wire.Tensor("float64", LARGE.shape, done.tensors["x"].segment),
        "0 were sent": wire.Tensor("uint8", (1,), frame=0),
    }[fault]
    error = side.report(end, done).error
    assert error.code == Code.INTERNAL_SERVER_ERROR and fault in error.message
    assert owner.store.usage() == (0, 0)


def test_a_lost_engine_is_down_and_only_its_unreported_results_are_unlinked(side, store, owner):
    end, other = side.connect(), side.connect("other")
    store.write(f"{owner.name}/1.0", SMALL)
    kept = [side.start(end, 50), side.start(other, 51, "other")]
    side.report(end, kept[0])
    side.start(end, 5)
    end.hang_up(side.engines.housekeep)
    assert (side.states(), side.states("other")) == (["ready", "down"], ["ready"])
    names = {done.tensors["x"].segment for done in kept} | {f"{owner.name}/1.0"}
    assert {f"{owner.name}/{n}" for n in os.listdir(f"{store.root}/{owner.name}")} == names


def test_an_engine_that_restarts_before_its_death_is_noticed_is_down_first(side, store):
    old = side.connect()
    done = side.start(old, 5)
    new = side.connect(state="loading")
    assert side.states() == ["ready", "down", "loading"]
    assert store.usage() == (0, 0)
    assert side.report(old, done) is None and side.report(new, done) is None
    side.engines.tell("e", wire.Unload())
    assert (old.heard(), new.heard()) == ([], [wire.Unload()])


def test_a_failure_on_trial_keeps_jobs_waiting_until_the_trial_is_over(side):
    side.plan("e", gpu=CARD, on_trial=True)
    side.connect(state="unavailable", problem="it did not fit")
    assert side.states() == ["starting", "down"]
    side.plan("e", gpu=CARD)
    assert (side.states()[2:], side.events[-1].problem) == (["unavailable"], "it did not fit")


def test_an_engine_with_no_card_is_not_part_of_its_pools_trial(side):
    side.plan("e", on_trial=True)
    side.connect(state="unavailable", problem="broken")
    assert side.states() == ["starting", "unavailable"]


def test_a_removed_engine_loses_its_results_and_its_exit_is_no_event(side, store):
    side.plan("e")
    end = side.connect()
    side.connect("unplanned")
    done = side.start(end, 5)
    assert side.plan("new") == ["e"]
    side.engines.drop("e")
    assert store.usage() == (0, 0)
    assert side.report(end, done) is None
    side.engines.hello(
        end.peer, wire.Hello(end.peer.epoch, "e", 1, "m", "cpu", "primary", "stopping")
    )
    end.hang_up(side.engines.housekeep)
    assert side.events[-1] == ev.EngineRemoved("e")
    assert side.engines.records.keys() == {"new", "unplanned"}
