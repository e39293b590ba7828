"""Version 1 of the wire, spoken with ZeroMQ and msgpack alone."""

import fcntl
import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

from tests.released import describe
from tests.released.releases import RELEASES, changed_kinds, changes, recorded

EXCHANGES = sorted({name for release in RELEASES for name in recorded(release, "wire.json")})
PING = msgpack.packb({"type": "ping", "v": 1})


@pytest.fixture
def connect(open_server):
    digest = hashlib.sha256(os.fsencode(os.path.realpath(open_server.state))).hexdigest()
    sockets = []

    def connect(name="clients", kind=zmq.DEALER):
        sockets.append(socket := zmq.Context.instance().socket(kind))
        socket.rcvtimeo = 60_000
        socket.connect(f"ipc:///dev/shm/spillgate-{digest[:16]}/{name}.sock")
        return socket

    yield connect
    for socket in sockets:
        socket.close(0)


def receive(socket):
    header, *frames = socket.recv_multipart()
    return msgpack.unpackb(header), frames


def outcome(socket):
    for _ in range(300):  # a minute of heartbeats
        header, frames = receive(socket)
        if header["type"] != "heartbeat":
            return header, frames
    raise TimeoutError("the job got neither `done` nor `failed`")


def sent(exchange):
    return [[bytes.fromhex(part) for part in parts] for parts in exchange["sent"]]


def with_epoch(header, epoch):
    """The recorded bytes, changed only in the number that each connection is given anew."""
    key, old = msgpack.packb("epoch"), msgpack.unpackb(header).get("epoch")
    return header.replace(key + msgpack.packb(old), key + msgpack.packb(epoch))


@pytest.mark.parametrize("name", EXCHANGES)
def test_the_releases_bytes_get_the_same_answer(release, connect, name):
    if not (then := recorded(release, "wire.json").get(name)):
        pytest.skip("a later release brought it")
    socket, (ping, *messages) = connect(), sent(then)
    socket.send_multipart(ping)
    heartbeat, _ = receive(socket)
    assert (heartbeat["type"], heartbeat["v"]) == ("heartbeat", 1)
    assert changed_kinds(then["heartbeat"], describe.kinds(heartbeat)) == []
    for header, *frames in messages:
        socket.send_multipart([with_epoch(header, heartbeat["epoch"]), *frames])
    answer, frames = outcome(socket)
    assert changes(then["answer"], answer) == []
    assert changed_kinds(then["kinds"], describe.kinds(answer)) == []
    assert [frame.hex() for frame in frames] == then["frames"]


def test_a_job_with_a_stale_epoch_is_dropped(release, connect):
    socket, exchanges = connect(), recorded(release, "wire.json")
    socket.send_multipart(sent(exchanges["submit the wrong tensors"])[-1])
    assert receive(socket)[0]["type"] == "heartbeat"
    socket.send_multipart(sent(exchanges["check"])[-1])
    assert changes(exchanges["check"]["answer"], outcome(socket)[0]) == []


def test_the_stats_socket_has_the_releases_keys(release, connect):
    socket = connect("stats", zmq.REQ)
    socket.send(b"")
    now = describe.kinds({"data": receive(socket)[0]})
    then = recorded(release, "wire.json")["stats"]["kinds"]
    assert changed_kinds({p: kind for p, kind in then.items() if p.startswith(".data")}, now) == []


def test_a_job_goes_through_shared_memory(connect):
    socket, owner = connect(), uuid.uuid4().hex
    socket.send(PING)
    heartbeat, _ = receive(socket)
    segments = Path(heartbeat["segments"])
    lock = locked_folder(segments / owner)
    try:
        arrays = {"image": np.full((256, 256, 3), 7, np.uint8), "mask": np.eye(256, dtype=np.uint8)}
        tensors = {}
        for name, array in arrays.items():
            tensors[name] = {"dtype": "uint8", "shape": array.shape, "segment": f"{owner}/{name}"}
            (segments / owner / name).write_bytes(array.tobytes())
            (segments / owner / name).chmod(0o660)
        submit = {"type": "submit", "v": 1, "job": 5, "model": "red", "tensors": tensors}
        socket.send(msgpack.packb(submit | {"epoch": heartbeat["epoch"], "owner": owner}))
        done, frames = outcome(socket)
        assert (done["type"], done["job"], frames) == ("done", 5, []), done
        result = done["tensors"]["image"]
        assert (result["dtype"], result["shape"]) == ("uint8", [256, 256, 3])
        assert result["segment"].startswith(f"{owner}/5.")
        filled = np.where(arrays["mask"][..., None], [255, 0, 0], arrays["image"]).astype(np.uint8)
        assert (segments / result["segment"]).read_bytes() == filled.tobytes()
    finally:
        os.close(lock)


def locked_folder(folder):
    """The broker removes a folder that is not locked, and may find this one before its lock."""
    while True:
        folder.mkdir(0o2770, exist_ok=True)
        with suppress(FileNotFoundError):
            lock = os.open(folder, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if folder.exists():
                return lock
            os.close(lock)
