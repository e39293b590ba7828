"""A ROUTER socket that never blocks, never drops a message in silence, and knows its peers."""

import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import zmq
from msgspec.msgpack import Decoder

from spillgate.protocol import sockets, wire
from spillgate.protocol.tensors import Frame

BURST = 64  # messages from one socket before the other has its turn
TRACKED_BYTES = 1 << 20


@dataclass(eq=False)
class Peer:
    """One connection, for as long as the broker remembers it.

    A peer that the broker forgets gets a new epoch if it speaks again. So it recovers from a
    lost connection, or from having been given up on, just as from a restart of the broker.
    """

    router: "Router"
    route: bytes
    heard: float
    epoch: int = field(default_factory=lambda: 1 + secrets.randbits(52))
    lost: bool = False

    def send(self, message: wire.Message, frames: Sequence[Frame] = ()) -> bool:
        """False if the peer has gone, or has stopped reading. Then it is forgotten."""
        if not (self.lost or self.router.deliver(self.route, message, frames)):
            self.forget()
        return not self.lost

    def beat(self) -> None:
        """Send a heartbeat. This is also how a closed connection comes to light."""
        self.send(wire.Heartbeat(self.epoch, self.router.segments))

    def forget(self) -> None:
        if not self.lost:
            self.lost = True
            del self.router.peers[self.route]
            self.router.on_lost(self)


class Router:
    """`segments` is the shared-memory folder, where peers can reach it.

    A peer may leave 1,000 messages unread, or `unread_bytes` of large frames.
    """

    def __init__(
        self,
        decoder: Decoder[Any],
        segments: str | None,
        on_lost: Callable[[Peer], None],
        unread_bytes: int | None = None,
    ) -> None:
        self.socket: sockets.Socket = zmq.Context.instance().socket(zmq.ROUTER)
        self.socket.set(zmq.ROUTER_MANDATORY, 1)
        self.socket.set(zmq.LINGER, 200)
        self.socket.set(zmq.MAXMSGSIZE, wire.MAX_FRAME_BYTES)
        self.peers: dict[bytes, Peer] = {}
        self.segments = segments
        self.on_lost = on_lost
        self._decoder = decoder
        self._unread_limit = unread_bytes
        self._unread: dict[bytes, deque[tuple[zmq.MessageTracker, int]]] = {}

    def messages(self, now: float) -> Iterator[tuple[Peer, Any, Sequence[Frame]]]:
        """What has arrived. Pings are answered here, and a `Malformed` header stands for itself."""
        for _ in range(BURST):
            if not (parts := sockets.receive(self.socket)):
                return
            route = parts[0].bytes
            peer = self.peers.get(route) or self.peers.setdefault(route, Peer(self, route, now))
            peer.heard = now
            try:
                message = wire.decode(self._decoder, parts[1].buffer)
            except wire.Malformed as error:
                message = error
            if isinstance(message, wire.Ping):
                peer.beat()
            else:
                yield peer, message, parts[2:]

    def deliver(self, route: bytes, message: wire.Message, frames: Sequence[Frame]) -> bool:
        size = sum(map(len, frames))
        tracked = self._unread_limit is not None and size >= TRACKED_BYTES
        if tracked:
            if self.unread(route) > (self._unread_limit or 0):
                return False
            frames = [zmq.Frame(frame, copy=False, track=True) for frame in frames]
        try:
            sockets.send_parts(self.socket, [route, wire.encode(message), *frames])
        except zmq.ZMQError as error:
            if error.errno in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                return False
            raise
        if tracked:
            self._unread.setdefault(route, deque()).append((zmq.MessageTracker(*frames), size))
        return True

    def unread(self, route: bytes) -> int:
        """The bytes of large frames that ZeroMQ still holds for a peer."""
        sent = self._unread.get(route, deque())
        while sent and sent[0][0].done:
            sent.popleft()
        if not sent:
            self._unread.pop(route, None)
        return sum(size for _, size in sent)

    def tidy(self) -> None:
        for route in list(self._unread):
            self.unread(route)
