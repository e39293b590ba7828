"""The clients' side of the broker: jobs come in, their inputs wait, and outcomes go back."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from broker.outcomes import Outcomes
from broker.router import Peer, Router
from broker.scheduler import Job
from broker.scheduler import events as ev
from shm import Store
from spillgate.errors import Code, SpillgateError
from spillgate.protocol import tensors, wire
from spillgate.protocol.tensors import Frame
from spillgate.settings import Settings
from spillgate.settings.schema import OverflowPool
from spillgate.signature import Signature, check_inputs

MAX_COST = 1e6
IDLE_SECONDS = 60  # after which a client with no jobs is forgotten


@dataclass(slots=True)
class Submission:
    peer: Peer
    submit: wire.Submit
    frames: Sequence[Frame]

    @property
    def segments(self) -> str | None:
        """How the names of all of this job's segments start."""
        return self.submit.owner and f"{self.submit.owner}/{self.submit.job}."


@dataclass
class _Client:
    owner: str | None = None
    jobs: dict[int, int] = field(default_factory=dict)  # its own ids, and the scheduler's


class Clients:
    def __init__(self, store: Store, settings: Settings, post: Callable[[ev.Event], None]) -> None:
        unread = int(settings.scheduler.max_queued_mb * 2**20 / 4)
        self.local = Router(wire.from_client, store.root, self._lost, unread)
        self.remote = Router(wire.from_client, None, self._lost, unread)
        self.submissions: dict[int, Submission] = {}
        self.outcomes: dict[str, Outcomes] = {}
        self._store = store
        self._settings = settings
        self._overflow: dict[str, OverflowPool] = {}
        self.expect([*settings.enabled, *settings.if_room])
        self._post = post
        self._connected: dict[Peer, _Client] = {}
        self._ids = itertools.count(1)

    def expect(self, models: Iterable[str]) -> None:
        for model in models:
            self.outcomes.setdefault(model, Outcomes())
            self._overflow[model] = self._settings.pool(model).overflow

    def submit(
        self,
        peer: Peer,
        submit: wire.Submit,
        frames: Sequence[Frame],
        signature: Signature | None,
        now: float,
    ) -> None:
        if submit.epoch not in (None, peer.epoch):
            peer.beat()  # on which it sends all of its jobs again
            return
        client = self._connected.get(peer) or self._connected.setdefault(peer, _Client())
        if peer.router is self.remote:
            submit.owner = None  # this host's segments are not another's to name
        try:
            params = _encoded(submit.params)
            if submit.job in client.jobs:
                raise SpillgateError(Code.PROTOCOL_ERROR, f"job {submit.job} is already running")
            tensors.check(submit.tensors, frames, self._store, submit.owner and f"{submit.owner}/")
            if signature is not None:
                check_inputs(submit.model, signature, submit.tensors)
        except SpillgateError as error:
            peer.send(wire.Failed.of(submit.job, error))
            return
        job = _job(next(self._ids), peer, submit, params, sum(map(len, frames)), now)
        if submit.params and (overflow := self._overflow.get(submit.model)):
            job.spills = overflow.takes(submit.params)
        client.owner, client.jobs[submit.job] = submit.owner, job.id
        self.submissions[job.id] = Submission(peer, submit, frames)
        self._post(ev.Submitted(job))

    def cancel(self, peer: Peer, job: int) -> None:
        client = self._connected.get(peer)
        if client and job in client.jobs:
            self._post(ev.Withdrawn(client.jobs[job]))
        elif client and client.owner:  # its result has crossed this message
            self._store.unlink_all(f"{client.owner}/{job}.")

    def finish(self, finish: ev.Finish, done: wire.Done | None, frames: Sequence[Frame]) -> bool:
        """Send a job's outcome. True if its client now owns `done`'s segments."""
        submission = self.submissions.pop(finish.job)
        job = submission.submit.job
        if client := self._connected.get(submission.peer):
            del client.jobs[job]
        if submission.submit.model in self.outcomes:
            self.outcomes[submission.submit.model].count(finish)
        if finish.error:
            submission.peer.send(wire.Failed.of(job, finish.error))
            return False
        assert done
        done.job, done.waiting, done.running = job, finish.waiting, finish.running
        return submission.peer.send(done, frames)

    def housekeep(self, now: float) -> None:
        self.local.tidy()
        self.remote.tidy()
        for peer in [*self.local.peers.values(), *self.remote.peers.values()]:
            if peer in self._connected and self._connected[peer].jobs:
                peer.beat()
            elif now - peer.heard > IDLE_SECONDS:
                peer.forget()

    def _lost(self, peer: Peer) -> None:
        for job in self._connected.pop(peer, _Client()).jobs.values():
            self._post(ev.Withdrawn(job))


def _encoded(params: dict[str, Any]) -> bytes:
    """The parameters as a key. They are bounded here, so that no engine can choke on them."""
    level: list[Any] = [params]
    for _ in range(wire.MAX_PARAMS_DEPTH):
        inside = (c.values() if isinstance(c, dict) else c for c in level)
        level = [v for values in inside for v in values if isinstance(v, dict | list | tuple)]
        if not level:
            if len(encoded := wire.encode(params)) <= wire.MAX_PARAMS_BYTES:
                return encoded
            break
    limits = f"{wire.MAX_PARAMS_BYTES} bytes and {wire.MAX_PARAMS_DEPTH} levels"
    raise SpillgateError(Code.INVALID_REQUEST, f"the parameters are over the limits of {limits}")


def _job(
    job_id: int, peer: Peer, submit: wire.Submit, params: bytes, frame_bytes: int, now: float
) -> Job:
    inputs = submit.tensors
    shapes = tuple((name, tensor.dtype, tensor.shape) for name, tensor in inputs.items())
    cost = submit.cost or wire.cost_of([tensor.shape for tensor in inputs.values()])
    return Job(
        id=job_id,
        model=submit.model,
        cost=min(cost, MAX_COST),
        batch_key=submit.batch_key or (shapes, params),
        nbytes=len(params)
        + frame_bytes
        + sum(t.nbytes for t in inputs.values() if t.segment is not None),
        priority=submit.priority,
        deadline=None if submit.timeout is None else now + submit.timeout,
        caller=submit.caller or peer.route,
        backlog=submit.backlog,
        admitted=submit.admitted,
    )
