"""The broker's side of its clients, on real sockets and segments, with no scheduler."""

import time

import numpy as np
import pytest

from broker.clients import IDLE_SECONDS, MAX_COST, Clients
from broker.scheduler import events as ev
from spillgate import Code, SpillgateError
from spillgate.protocol import tensors, wire
from spillgate.settings import Settings
from spillgate.signature import Input
from tests.broker.peers import LARGE, SMALL, FarEnd

POOL = {"class": "mine:Model", "overflow": {"only": {"level": ["min"]}}}


class Side:
    def __init__(self, store):
        self.events, self.ends = [], []
        settings = Settings(models=["m"], pools={"m": POOL})
        self.clients = Clients(store, settings, self.events.append)

    def connect(self, remote=False):
        router = self.clients.remote if remote else self.clients.local
        self.ends.append(FarEnd(router, wire.to_client))
        return self.ends[-1]

    def submit(self, end, job, inputs=None, frames=(), signature=None, **fields):
        """The scheduler's job, if it was given one."""
        before = len(self.events)
        arrived = end.say(wire.Submit(job, "m", inputs or {}, **fields), frames)
        self.clients.submit(*arrived, signature, 100.0)
        return self.events[-1].job if len(self.events) > before else None

    def withdrawn(self):
        return [event.job for event in self.events if isinstance(event, ev.Withdrawn)]


@pytest.fixture
def side(store):
    side = Side(store)
    yield side
    for holder in (*side.ends, side.clients.local, side.clients.remote):
        holder.socket.close(0)


def test_a_submission_becomes_a_job_with_its_cost_size_and_deadline(side, store, owner):
    arrays = {"image": np.zeros((1000, 500), np.uint8), "small": SMALL}
    inputs, frames = tensors.pack(arrays, store, f"{owner.name}/7.")
    fields = {"owner": owner.name, "timeout": 5, "priority": "bulk", "caller": "a", "backlog": 3}
    job = side.submit(side.connect(), 7, inputs, frames, **fields)
    assert (job.cost, job.deadline, job.nbytes) == (0.5, 105.0, 500_000 + 4 + len(wire.encode({})))
    assert (job.priority, job.caller, job.backlog) == ("bulk", "a", 3)
    assert side.clients.submissions[job.id].segments == f"{owner.name}/7."


def test_a_stated_cost_is_capped(side):
    assert side.submit(side.connect(), 1, cost=1e12).cost == MAX_COST


def test_only_jobs_with_equal_shapes_and_parameters_share_a_batch_key(side):
    end = side.connect()
    kinds = [(SMALL, {}), (SMALL + 1, {}), (SMALL[:2], {}), (SMALL, {"n": 1})]
    first, *others = (
        side.submit(end, n, *tensors.pack({"x": array}), params=params).batch_key
        for n, (array, params) in enumerate(kinds)
    )
    assert [key == first for key in others] == [True, False, False]


def test_a_job_that_overflow_engines_cannot_do_stays_off_them(side):
    end = side.connect()
    asked = [{}, {"level": "min"}, {"level": "max"}]
    assert [side.submit(end, n, params=p).spills for n, p in enumerate(asked)] == [1, 1, 0]


def test_a_job_of_an_old_epoch_gets_the_new_epoch_and_is_not_queued(side, store):
    end = side.connect()
    assert side.submit(end, 1, epoch=end.peer.epoch + 1) is None
    assert end.heard() == [wire.Heartbeat(end.peer.epoch, store.root)]
    assert side.submit(end, 1, epoch=end.peer.epoch)


def test_a_jobs_id_is_refused_while_it_runs_and_free_once_it_ends(side):
    end = side.connect()
    job = side.submit(end, 1)
    assert side.submit(end, 1) is None
    assert end.hear().code == Code.PROTOCOL_ERROR
    assert side.clients.finish(ev.Finish(job.id), wire.Done(99), [])
    assert side.submit(end, 1).id != job.id


@pytest.mark.slow
def test_two_clients_with_the_same_job_id_get_their_own_outcomes(side):
    one, two = side.connect(), side.connect()
    first, second = side.submit(one, 5), side.submit(two, 5)
    assert first.caller != second.caller
    error = SpillgateError(Code.OVERLOADED, "full", 3)
    assert not side.clients.finish(ev.Finish(second.id, error), None, [])
    packed, frames = tensors.pack({"x": SMALL})
    assert side.clients.finish(ev.Finish(first.id, None, 1.0, 2.0), wire.Done(99, packed), frames)
    assert one.hear() == wire.Done(5, packed, waiting=1.0, running=2.0)
    assert one.frames[0].bytes == SMALL.tobytes()
    assert two.heard() == [wire.Failed(5, Code.OVERLOADED, "full", 3)]
    assert side.clients.outcomes["m"].errors == {Code.OVERLOADED: 1}
    assert not side.clients.submissions


def deep(levels):
    return {"in": deep(levels - 1)} if levels else {}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"inputs": {"x": wire.Tensor("uint8", (4,), frame=0)}}, "0 were sent"),
        ({"inputs": {"x": wire.Tensor("uint8", (4,), "b/1")}, "owner": "a"}, "not the sender's"),
        ({"inputs": {"x": wire.Tensor("uint8", (4,), "a/1")}, "owner": "a"}, "unreadable"),
        ({"params": deep(wire.MAX_PARAMS_DEPTH)}, "32 levels"),
        ({"params": {"x": bytes(wire.MAX_PARAMS_BYTES)}}, "1048576 bytes"),
        ({"signature": {"image": Input("uint8", ("N",))}}, "image"),
    ],
)
def test_a_bad_job_is_answered_with_its_cause_and_leaves_nothing(side, fields, cause):
    end = side.connect()
    assert side.submit(end, 1, **fields) is None
    (failed,) = end.heard()
    assert (failed.job, failed.code) == (1, Code.INVALID_REQUEST) and cause in failed.message
    assert not side.clients.submissions
    assert side.submit(end, 1)


def test_a_remote_client_has_no_segments_here(side, store, owner):
    end = side.connect(remote=True)
    inputs, _ = tensors.pack({"x": LARGE}, store, f"{owner.name}/1.")
    assert side.submit(end, 1, inputs, owner=owner.name) is None
    assert "not the sender's own" in end.hear().message
    job = side.submit(end, 2, owner=owner.name)
    assert side.clients.submissions[job.id].segments is None
    side.clients.cancel(end.peer, 1)
    assert store.usage()[0] == 1


def test_a_cancel_withdraws_only_its_senders_job(side):
    one, two, stranger = side.connect(), side.connect(), side.connect()
    side.submit(one, 1)
    job = side.submit(two, 1)
    side.clients.cancel(stranger.peer, 1)
    side.clients.cancel(two.peer, 1)
    assert side.withdrawn() == [job.id]


def test_a_cancel_that_crosses_its_result_unlinks_that_result_alone(side, store, owner):
    end = side.connect()
    job = side.submit(end, 1, owner=owner.name)
    packed, _ = tensors.pack({"x": LARGE}, store, f"{owner.name}/1.r5.")
    store.write(f"{owner.name}/10.r6.0", SMALL)
    assert side.clients.finish(ev.Finish(job.id), wire.Done(5, packed), [])
    side.clients.cancel(end.peer, 1)
    assert store.usage() == (1, SMALL.nbytes)
    assert side.withdrawn() == []


def test_a_lost_clients_jobs_are_withdrawn_and_a_late_result_is_not_handed_over(side):
    lost, stays = side.connect(), side.connect()
    jobs = [side.submit(lost, n).id for n in (1, 2)]
    side.submit(stays, 1)
    lost.hang_up(side.clients.housekeep)
    assert side.withdrawn() == jobs
    assert not side.clients.finish(ev.Finish(jobs[0]), wire.Done(9), [])
    assert jobs[0] not in side.clients.submissions


def test_an_idle_client_is_forgotten_and_gets_a_new_epoch_but_a_waiting_one_is_kept(side):
    idle, waiting = side.connect(), side.connect()
    side.submit(waiting, 1)
    epoch = idle.peer.epoch
    side.clients.housekeep(time.monotonic() + IDLE_SECONDS + 1)
    assert waiting.hear().epoch == waiting.peer.epoch and not waiting.peer.lost
    assert side.submit(idle, 1, epoch=epoch) is None
    assert idle.hear().epoch == idle.peer.epoch != epoch


def test_a_forgotten_clients_old_outcome_does_not_end_the_job_that_it_sent_again(side):
    end = side.connect()
    old = side.submit(end, 1)
    end.peer.forget()
    new = side.submit(end, 1)
    side.clients.finish(ev.Finish(old.id, SpillgateError(Code.CANCELLED, "")), None, [])
    assert end.heard() == []
    assert side.clients.finish(ev.Finish(new.id), wire.Done(9), [])
    assert end.heard() == [wire.Done(1)]
