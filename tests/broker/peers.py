"""The far end of a connection to one of the broker's routers, for a test to speak through."""

import time

import numpy as np

from spillgate.protocol import sockets, tensors, wire

PATIENCE_MS = 20_000
LARGE = np.arange(tensors.SEGMENT_BYTES, dtype=np.uint8)  # goes in a segment, where it can
SMALL = np.arange(4, dtype=np.uint8)


class FarEnd:
    """`peer` is what the router knows it as."""

    def __init__(self, router, decoder):
        if not router.socket.last_endpoint:
            router.socket.bind("tcp://127.0.0.1:*")
        self.router, self.decoder = router, decoder
        self.socket = sockets.dealer(router.socket.last_endpoint.decode())
        self.socket.linger = 0
        self.say(wire.Done(0) if decoder is wire.to_engine else wire.Cancel(0))

    def say(self, message, frames=()):
        """The peer, the message and its frames, as the router hands them on."""
        sockets.send(self.socket, message, frames)
        assert self.router.socket.poll(PATIENCE_MS)
        (arrived,) = self.router.messages(time.monotonic())
        self.peer = arrived[0]
        return arrived

    def hear(self):
        assert self.socket.poll(PATIENCE_MS)
        header, *self.frames = sockets.receive(self.socket)
        return wire.decode(self.decoder, header.bytes)

    def heard(self):
        """All that it has been sent. Messages keep their order, so a last one marks the end."""
        mark = wire.Failed(None, "MARK", "")
        assert self.router.deliver(self.peer.route, mark, ())
        return list(iter(self.hear, mark))

    def hang_up(self, housekeep):
        """Close the connection, and wait until `housekeep` has found that out."""
        self.socket.close()
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not self.peer.lost:
            assert time.monotonic() < deadline
            self.router.socket.poll(5)
            housekeep(time.monotonic())
