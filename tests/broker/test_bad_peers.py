"""A peer that breaks the protocol gets told, and harms nobody else."""

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st

from shm import Owner, Store
from spillgate.protocol import wire
from tests.server import wait_until

PLAIN = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=6), inner, max_size=4)
    ),
    max_leaves=8,
)
TENSOR = st.fixed_dictionaries(
    {
        "dtype": st.sampled_from(["uint8", "float32", "O"]),
        "shape": st.lists(st.integers(-1, 2**31)),
    },
    optional={"frame": st.integers(0, 1) | PLAIN, "segment": PLAIN},
)
HEADERS = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["submit", "submit", "cancel", "check", "stats", "hello", "done"]),
        "job": st.integers(0, 9) | PLAIN,
        "model": st.sampled_from(["echo", "cv2", "pdf"]) | PLAIN,
    },
    optional={"tensors": st.dictionaries(st.text(max_size=5), TENSOR, max_size=2) | PLAIN}
    | dict.fromkeys(["v", "params", "owner", "timeout", "cost", "backlog", "batch_key"], PLAIN),
).map(msgpack.packb)


@pytest.fixture
def peer(shared):
    broker, engines = shared.stats()["broker"]["pid"], shared.engines("echo")[0]["pid"]
    with zmq.Context.instance().socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, 30_000
        socket.connect(shared.instance.address("clients"))
        yield socket
    shared.wait_until_idle()
    with shared.client() as client:
        assert client.infer("echo", {"x": np.ones(3)}).tensors["x"].sum() == 3
    assert (shared.stats()["broker"]["pid"], shared.engines("echo")[0]["pid"]) == (broker, engines)


def answer(peer):
    while (reply := msgpack.unpackb(peer.recv_multipart()[0]))["type"] == "heartbeat":
        pass
    return reply


def submit(**fields):
    return msgpack.packb({"v": 1, "type": "submit", "job": 7, "model": "echo", **fields})


def tensor(shape=(4,), **where):
    return {"x": {"dtype": "uint8", "shape": shape, **where}}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("parts", "job", "cause"),
    [
        ([b"\xc1 not msgpack"], None, "malformed header"),
        ([b""], None, "malformed header"),
        ([b"\x81\xa1a" + b"\x91" * 200_000], None, "malformed header"),
        ([bytes(65 << 20)], None, "the limit is"),
        ([submit(v=2)], 7, "protocol version 2"),
        ([submit(v=2, type="future")], 7, "protocol version 2"),
        ([submit(model=5)], 7, "model"),
        ([submit(params=nested(40))], 7, "32 levels"),
        ([submit(params={"a": bytes(2 << 20)})], 7, "1048576 bytes"),
        ([submit(tensors=tensor(frame=0))], 7, "0 were sent"),
        ([submit(tensors=tensor(frame=0)), b"abc"], 7, "has 3 bytes"),
        ([submit(tensors=tensor(segment="/etc/hostname"))], 7, "not the sender's own"),
        ([submit(owner="a", tensors=tensor(segment="b/1"))], 7, "not the sender's own"),
        ([submit(owner="a", tensors=tensor(segment="a/../../x"))], 7, "not the name"),
        ([submit(owner="..", tensors=tensor(segment="../x"))], 7, "owner"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_answered_with_its_fault(peer, parts, job, cause):
    peer.send_multipart(parts)
    reply = answer(peer)
    assert (reply["type"], reply["job"]) == ("failed", job) and cause in reply["message"]


def test_a_shape_larger_than_its_segment_is_refused(shared, peer):
    owner = Owner(Store(shared.instance.segments()))
    owner.store.write(name := f"{owner.name}/small", np.ones(4, np.uint8))
    peer.send(submit(owner=owner.name, tensors=tensor((1 << 20,), segment=name)))
    assert "has 4 bytes" in answer(peer)["message"]
    owner.close()


def test_a_client_that_never_reads_is_dropped(shared, peer):
    before = shared.model("echo")
    for job in range(6000):
        peer.send_multipart([submit(job=job, tensors=tensor((4096,), frame=0)), bytes(4096)])
    wait_until(lambda: shared.model("echo")["cancelled"] > before["cancelled"])


@settings(max_examples=300)
@given(st.binary(max_size=60) | HEADERS)
def test_the_decoder_returns_a_message_or_says_malformed(header):
    for decoder in (wire.from_client, wire.from_engine, wire.to_client, wire.to_engine):
        try:
            assert isinstance(wire.decode(decoder, header), wire.Message)
        except wire.Malformed as error:
            assert error.message


def test_the_broker_answers_after_any_structure(peer):
    @settings(max_examples=300)
    @given(HEADERS, st.lists(st.binary(max_size=8), max_size=2))
    def throw(header, frames):
        peer.send_multipart([header, *frames])
        peer.send(msgpack.packb({"type": "check", "job": 999, "model": "echo"}))
        while (reply := answer(peer))["job"] != 999:
            pass
        assert reply["type"] == "done"

    throw()
