"""An outcome that could not reach its client fails its own job, and no other."""

import numpy as np
import pytest
from structlog.testing import capture_logs

from engines.batch import BatchRunner, Item
from engines.model import Job, Model, Result, Setup
from shm import Owner, Store
from spillgate import Code, SpillgateError
from spillgate.protocol import tensors, wire

LARGE = np.ones(tensors.SEGMENT_BYTES, np.uint8)


class Returns(Model):
    def example(self):
        return {}

    def run(self, job):
        raise NotImplementedError

    def run_batch(self, jobs):
        return self.outcomes


@pytest.fixture
def owner(tmp_path):
    owner = Owner(Store(tmp_path))
    yield owner
    owner.close()


def reported(owner, *outcomes):
    """What the broker reads, when a model answers a batch with these."""
    model, sent = Returns(Setup("mine")), []
    model.outcomes = outcomes
    works = [wire.Work(n, {}, {}, f"{owner.name}/{n}.", None) for n in range(len(outcomes))]
    with capture_logs():  # the default logger would print these results, as a traceback's locals
        BatchRunner(model, owner.store, sent.append).run([Item(w, [], Job({})) for w in works])
    return [wire.decode(wire.from_engine, outcome.parts[0]) for outcome in sent]


def nested(levels):
    data = {}
    for _ in range(levels - 1):
        data = {"in": data}
    return data


def with_data(data):
    return Result({"large": LARGE}, data)


UNFIT = {
    "too large": (
        lambda: with_data({"text": bytes(wire.MAX_HEADER_BYTES)}),
        r"has 6710\d+ bytes besides its tensors; the limit is 67104768",
    ),
    "too large once the broker has added to it": (
        lambda: with_data({"text": bytes(wire.MAX_HEADER_BYTES - 500)}),
        "the limit is 67104768",
    ),
    "deep": (lambda: with_data(nested(513)), "the limit is 512 levels"),
    "too deep to encode": (lambda: with_data(nested(20_000)), "the limit is 512 levels"),
    "a number as a key": (lambda: with_data({1: 2}), r"Expected `str`, got `int`.*\$\.data"),
    "a list as data": (lambda: with_data([1]), r"Expected `object`, got `array`.*\$\.data"),
    "an object in the data": (lambda: with_data({"x": object()}), "object cannot be sent"),
    "a number as a tensor's name": (lambda: Result({0: LARGE}), r"\$\.tensors"),
    "nine axes": (lambda: Result({"x": LARGE.reshape(-1, *[1] * 8)}), "length <= 8"),
    "a side too long": (
        lambda: Result({"large": LARGE, "x": np.empty((0, 2**31))}),
        "<= 2147483647",
    ),
    "an error with a word as its delay": (
        lambda: SpillgateError(Code.OVERLOADED, "busy", "soon"),
        "retry_after",
    ),
    "an error whose message is no text": (lambda: SpillgateError(Code.CONFLICT, None), "NoneType"),
}


@pytest.mark.parametrize("fault", UNFIT)
def test_an_unfit_outcome_fails_alone_with_its_cause_and_leaves_no_segment(owner, fault):
    make, cause = UNFIT[fault]
    failed, done = reported(owner, make(), Result(data={"fine": True}))
    assert (failed.job, failed.code) == (0, Code.INTERNAL_SERVER_ERROR)
    with pytest.raises(SpillgateError, match=f"mine failed: .*{cause}"):
        raise failed.error()
    assert (done.job, done.data) == (1, {"fine": True})
    assert owner.store.usage() == (0, 0)


def test_the_largest_result_still_fits_when_the_broker_has_added_all_that_it_can(owner):
    size = 67104768 - len(wire.encode(wire.Done(0, data={"text": bytes(1 << 16)}))) + (1 << 16)
    (done,) = reported(owner, Result(data={"text": bytes(size)}))
    done.job, done.engine = 2**63 - 1, "\N{ROCKET}" * 256
    assert len(wire.decode(wire.to_client, wire.encode(done)).data["text"]) == size


def test_the_deepest_result_and_a_models_own_error_arrive_as_they_were(owner):
    error = SpillgateError(Code.OVERLOADED, "busy", 2.0)
    done, failed = reported(owner, with_data(nested(512)), error)
    assert wire.encode(done.data) == wire.encode(nested(512))
    assert failed == wire.Failed(1, Code.OVERLOADED, "busy", 2.0)
    assert owner.store.usage() == (1, LARGE.nbytes)
