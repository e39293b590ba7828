"""The task store as callers use it: submit, look, cancel. `leases` is the workers' side."""

import asyncio
import hashlib
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from gateway.tasks import tables
from gateway.tasks.database import Database, leave_no_trace
from gateway.tasks.tables import tasks
from spillgate import Code, SpillgateError
from spillgate.operations.read_options import ReadOptions
from spillgate.settings.schema import Tasks as TaskSettings

PENDING, PROCESSING, COMPLETED, FAILED = "pending", "processing", "completed", "failed"
UNFINISHED = tasks.c.status.in_([PENDING, PROCESSING])
# A PDF's password has this position among the task's files, so that it is deleted with them.
PASSWORD = -1


class Request(msgspec.Struct):
    """What a task is to do. It is stored: add fields, with defaults, but change none."""

    wish: ReadOptions
    urls: list[str | None]  # None for a file that was uploaded
    pages: str | None = None
    request_id: str | None = None


@dataclass(frozen=True)
class Task:
    id: str
    route: str
    status: str
    queue_position: int
    created_at: float
    completed_at: float | None
    attempts: int
    pages_done: int
    pages_total: int | None
    error_code: str | None
    outcome: bytes | None  # as JSON: the result, or the error's message


class TaskStore:
    def __init__(self, database: Database, settings: TaskSettings) -> None:
        self._database = database
        self._settings = settings

    async def submit(
        self,
        owner: str,
        route: str,
        request: Request,
        uploads: Sequence[bytes] = (),
        idempotency_key: str | None = None,
        caller: str | None = None,
        password: str | None = None,
    ) -> Task:
        """A key that this owner has used before returns the task that it made."""
        key = fingerprint = None
        if idempotency_key:
            key = hashlib.sha256(idempotency_key.encode(errors="replace")).hexdigest()
            fingerprint = await asyncio.to_thread(_fingerprint, request, uploads)
        task_id = str(uuid.uuid4())

        def step(db: sa.Connection) -> Task:
            same_key = (tasks.c.owner == owner) & (tasks.c.idempotency_key == key)
            if key and (earlier := _find(db, same_key)):
                if not count(db, same_key & (tasks.c.fingerprint == fingerprint)):
                    text = "this Idempotency-Key was used for another submission; use a new one"
                    raise SpillgateError(Code.CONFLICT, text)
                return earlier
            if count(db, UNFINISHED) >= (limit := self._settings.max_unfinished):
                text = f"the queue is full: {limit} tasks are unfinished (tasks.max_unfinished)"
                raise SpillgateError(Code.QUEUE_FULL, text, retry_after=5)
            db.execute(
                tasks.insert().values(
                    id=task_id,
                    owner=owner,
                    caller=caller or owner,
                    idempotency_key=key,
                    fingerprint=fingerprint,
                    route=route,
                    request=msgspec.json.encode(request),
                    status=PENDING,
                    created_at=time.time(),
                    attempts=0,
                    strikes=0,
                    pages_done=0,
                )
            )
            secret = {PASSWORD: password.encode()} if password else {}
            for position, data in (dict(enumerate(uploads)) | secret).items():
                db.execute(
                    tables.files.insert().values(task_id=task_id, position=position, data=data)
                )
            task = _find(db, tasks.c.id == task_id)
            assert task
            return task

        try:
            return await self._database.write(step)
        except sa.exc.IntegrityError:  # its twin was being written on another node
            return await self._database.write(step)

    async def get(self, owner: str, task_id: str) -> Task | None:
        return await self._database.read(lambda db: _find(db, self._visible(owner, task_id)))

    async def cancel(self, owner: str, task_id: str) -> Task | None:
        """A task that has already ended stays as it is."""

        def step(db: sa.Connection) -> Task | None:
            visible = self._visible(owner, task_id)
            end(db, visible, "the task was cancelled", Code.CANCELLED)
            return _find(db, visible)

        return await self._database.write(step)

    async def pending(self) -> dict[str, int]:
        """How many tasks wait on each route."""
        query = sa.select(tasks.c.route, sa.func.count()).where(tasks.c.status == PENDING)
        grouped = query.group_by(tasks.c.route)
        return await self._database.read(lambda db: dict(db.execute(grouped).all()))

    async def has_abandoned(self) -> bool:
        """Whether any task's worker has let its lease run out."""
        return bool(await self._database.read(lambda db: count(db, unclaimed(time.time()))))

    async def expire(self) -> None:
        def step(db: sa.Connection) -> None:
            now, longest = time.time(), self._settings.max_pending_seconds
            db.execute(
                tasks.delete().where(tasks.c.completed_at < now - self._settings.ttl_seconds)
            )
            stale = unclaimed(now) & (tasks.c.created_at < now - longest)
            text = f"no server took the task within {longest:g} s (tasks.max_pending_seconds)"
            end(db, stale, text, Code.INTERNAL_SERVER_ERROR)

        await self._database.write(step)

    def _visible(self, owner: str, task_id: str) -> sa.ColumnElement[bool]:
        fresh = tasks.c.completed_at >= time.time() - self._settings.ttl_seconds
        return (tasks.c.id == task_id) & (tasks.c.owner == owner) & (UNFINISHED | fresh)


def end(db: sa.Connection, which: sa.ColumnElement[bool], outcome: Any, code: str | None) -> bool:
    """Give unfinished tasks their one outcome, and drop what they kept in order to resume."""
    ids = db.scalars(sa.select(tasks.c.id).where(which & UNFINISHED).with_for_update()).all()
    for task_id in ids:
        db.execute(
            tasks.update()
            .where(tasks.c.id == task_id)
            .values(
                status=FAILED if code else COMPLETED,
                error_code=code and str(code),
                outcome=msgspec.json.encode(outcome),
                completed_at=time.time(),
                lease=None,
            )
        )
        secret = (tables.files.c.task_id == task_id) & (tables.files.c.position == PASSWORD)
        if db.execute(tables.files.delete().where(secret)).rowcount:
            leave_no_trace(db)
        for table in (tables.files, tables.pages):
            db.execute(table.delete().where(table.c.task_id == task_id))
    return bool(ids)


def unclaimed(now: float) -> sa.ColumnElement[bool]:
    abandoned = (tasks.c.status == PROCESSING) & (tasks.c.lease_until < now)
    return (tasks.c.status == PENDING) | abandoned


def count(db: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    return db.scalar(sa.select(sa.func.count()).select_from(tasks).where(which)) or 0


def _fingerprint(request: Request, uploads: Sequence[bytes]) -> str:
    files = [hashlib.sha256(data).hexdigest() for data in uploads]
    asked = [request.wish.identity(), request.urls, request.pages, files]
    return hashlib.sha256(msgspec.json.encode(asked, order="sorted")).hexdigest()


def _find(db: sa.Connection, which: sa.ColumnElement[bool]) -> Task | None:
    columns = [tasks.c[name] for name in Task.__dataclass_fields__ if name in tasks.c]
    row = db.execute(sa.select(*columns).where(which)).first()
    if row is None:
        return None
    position = 0 if row.status == PROCESSING else -1
    if row.status == PENDING:
        position = count(db, (tasks.c.status == PENDING) & (tasks.c.created_at < row.created_at))
    return Task(**row._asdict(), queue_position=position)
