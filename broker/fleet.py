"""The engines' side of the broker: who is planned, who is connected, and what each runs."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import structlog

from broker.desk import Ticket
from broker.hangs import HangWatch
from broker.router import Peer, Router
from broker.scheduler import EngineSpec
from broker.scheduler import events as ev
from broker.scheduler.state import Engine
from shm import Store
from spillgate import supervision, tensors, wire
from spillgate.errors import Code, SpillgateError
from spillgate.plan import EnginePlan, Plan
from spillgate.settings import Settings
from spillgate.signature import Signature
from spillgate.tensors import Frame

log = structlog.get_logger()

ABSENT_SECONDS = 120  # after which an engine with no process counts as unavailable


@dataclass(eq=False)
class Member:
    spec: EngineSpec
    peer: Peer | None = None
    pid: int | None = None
    absent_since: float | None = None
    looked_at: float = 0.0  # for a hang, while it was absent
    settled: bool = False  # it has loaded or failed at least once
    plan: EnginePlan | None = None
    on_trial: bool = False  # the launcher will answer its failure, so its jobs are to wait
    hello: wire.Hello | None = None  # the last of its present process
    runs: dict[int, str | None] = field(default_factory=dict)  # with their results' names


class Fleet:
    def __init__(self, store: Store, settings: Settings, post: Callable[[ev.Event], None]) -> None:
        self.router = Router(wire.from_engine, store.root, self._lost)
        self._hangs = HangWatch(settings.scheduler)
        self.members: dict[str, Member] = {}
        self.signatures: dict[str, Signature | None] = {}
        self._by_peer: dict[Peer, Member] = {}
        self._store = store
        self._settings = settings
        self._post = post

    def expect(self, plan: Plan, now: float) -> list[str]:
        """Returns the engines that are no longer planned, to `drop` once the scheduler has."""
        planned = {engine.id for pool in plan.models.values() for engine in pool.engines}
        gone = [name for name, m in self.members.items() if m.plan and name not in planned]
        for pool in plan.models.values():
            for engine in pool.engines:
                member = self._member(engine.id, engine.model, engine.device, engine.tier)
                member.plan, was_on_trial = engine, member.on_trial
                member.on_trial = pool.on_trial and engine.gpu is not None
                if member.hello and member.hello.problem and member.on_trial != was_on_trial:
                    self._announce(member, member.hello)
                if member.peer is None:
                    member.absent_since = now if pool.stage == "launched" else None
                    member.looked_at = now
                    member.settled |= bool(pool.problem)
                    state: wire.EngineState = "unavailable" if pool.problem else "starting"
                    self._post(ev.EngineChanged(member.spec, state, problem=pool.problem))
        for name in gone:
            self._post(ev.EngineRemoved(name))
        return gone

    def drop(self, name: str) -> None:
        self._disconnect(self.members.pop(name))

    def hello(self, peer: Peer, hello: wire.Hello) -> None:
        if hello.epoch != peer.epoch:
            peer.beat()
            return
        member = self._member(hello.engine, hello.model, hello.device, hello.tier)
        if member.peer and member.peer is not peer:  # it restarted before its death was noticed
            member.peer.forget()
        member.peer, member.pid, member.absent_since = peer, hello.pid, None
        member.settled |= hello.state in ("ready", "unavailable") or hello.tier == "overflow"
        self._by_peer[peer] = member
        self.signatures[hello.model] = hello.inputs
        member.spec = replace(
            member.spec,
            concurrency=hello.concurrency,
            max_batch=hello.max_batch,
            max_batch_cost=hello.max_batch_cost,
            batch_delay=hello.batch_delay,
            threaded=hello.threaded,
        )
        member.hello = hello
        self._announce(member, hello)

    def _announce(self, member: Member, hello: wire.Hello) -> None:
        state = "down" if member.on_trial and hello.state == "unavailable" else hello.state
        self._post(
            ev.EngineChanged(member.spec, state, hello.warm_up, hello.load_seconds, hello.problem)
        )

    def start(self, start: ev.Start, tickets: Mapping[int, Ticket]) -> None:
        member = self.members[start.engine]
        batch: list[wire.Work] = []
        frames: list[Frame] = []
        for run, job in start.runs:
            ticket = tickets[job]
            inputs = {
                name: t
                if t.frame is None
                else msgspec.structs.replace(t, frame=t.frame + len(frames))
                for name, t in ticket.submit.tensors.items()
            }
            frames += ticket.frames
            results = member.runs[run] = ticket.segments and f"{ticket.segments}r{run}."
            batch.append(
                wire.Work(run, inputs, ticket.submit.params, results, ticket.submit.request_id)
            )
        self.tell(start.engine, wire.Run(batch, start.threads), frames)

    def tell(self, engine: str, message: wire.Message, frames: Sequence[Frame] = ()) -> None:
        if peer := self.members[engine].peer:
            peer.send(message, frames)

    def ended(
        self, peer: Peer, message: wire.Done | wire.Failed, frames: Sequence[Frame]
    ) -> ev.RunEnded | None:
        """What an engine's report means, or None if the run is not, or no longer, its own."""
        member = self._by_peer.get(peer)
        if member is None or message.job is None or message.job not in member.runs:
            return None
        results = member.runs.pop(message.job)
        if isinstance(message, wire.Failed):
            if results and message.code == Code.PROTOCOL_ERROR:
                self._store.unlink_all(results)
            return ev.RunEnded(message.job, message.error())
        try:
            tensors.check(message.tensors, frames, self._store, results)
        except SpillgateError as error:
            text = f"the engine's result was unusable: {error.message}"
            return ev.RunEnded(message.job, SpillgateError(Code.INTERNAL_SERVER_ERROR, text))
        message.engine = member.spec.id
        return ev.RunEnded(message.job)

    def replace_hung(self, engines: Mapping[str, Engine], now: float) -> None:
        frozen = self._settings.scheduler.frozen_seconds
        for name, member in self.members.items():
            program = f"{member.spec.model}:{name}"
            if member.peer and member.pid:
                if fault := self._hangs.diagnose(engines[name], member.pid, member.peer.heard, now):
                    supervision.replace(program, fault)
                    member.peer.forget()
            elif member.absent_since is not None and now - member.looked_at > frozen + 1:
                # It may have hung before it could say hello to this broker.
                member.looked_at = now
                overdue = now - member.absent_since > ABSENT_SECONDS / 2
                supervision.replace(
                    program, "it never said hello", if_still_for=0 if overdue else frozen
                )

    def patrol(self, now: float) -> None:
        for peer in list(self.router.peers.values()):
            peer.beat()
        for member in self.members.values():
            if member.absent_since is not None and now - member.absent_since > ABSENT_SECONDS:
                member.absent_since, member.settled = None, True
                problem = (
                    f"the process {member.spec.id} has not run for {ABSENT_SECONDS} s. "
                    "See the log, and `spillgate ctl status`."
                )
                self._post(ev.EngineChanged(member.spec, "unavailable", problem=problem))

    def _member(self, name: str, model: str, device: str, tier: wire.Tier) -> Member:
        if name not in self.members:
            overflow = self._settings.pool(model).overflow
            self.members[name] = Member(
                EngineSpec(
                    name,
                    model,
                    device,
                    tier,
                    slowdown=overflow.slowdown,
                    load_seconds=overflow.load_seconds,
                    idle_unload=overflow.idle_unload,
                )
            )
        return self.members[name]

    def _lost(self, peer: Peer) -> None:
        if member := self._by_peer.get(peer):
            self._disconnect(member)
            self._post(ev.EngineChanged(member.spec, "down"))

    def _disconnect(self, member: Member) -> None:
        if member.peer:
            del self._by_peer[member.peer]
        if member.runs:
            log.warning("an engine has gone", engine=member.spec.id, jobs=len(member.runs))
        for results in filter(None, member.runs.values()):
            self._store.unlink_all(results)
        member.runs.clear()
        member.peer = member.pid = member.hello = None
        member.looked_at = member.absent_since = time.monotonic()
