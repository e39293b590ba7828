"""The broker's stats: from its stats socket, or over HTTP from a server elsewhere."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import cast

import msgspec
import zmq

from spillgate import Code, SpillgateError
from spillgate.cli import flags
from spillgate.host.instance import Instance
from spillgate.protocol.stats import Stats

PATIENCE_SECONDS = 3


def source(
    url: str | None, key: str | None, config: Path | None, state_dir: Path | None
) -> Callable[[], Stats]:
    if url:
        return lambda: asyncio.run(_over_http(url, key))
    instance = Instance(flags.settings_from(config=config, state_dir=state_dir).state_dir)
    return lambda: _from_socket(instance)


async def _over_http(url: str, key: str | None) -> Stats:
    from spillgate.cli.http import Server

    async with Server(url, key) as server:
        return cast(Stats, await server.get("v1/stats"))


def _from_socket(instance: Instance) -> Stats:
    if not instance.socket("stats").exists():
        raise SpillgateError(
            Code.BROKER_UNAVAILABLE,
            f"no server is running on the state folder {instance.state}. "
            "Start one with `spillgate up`, or name one with --state-dir or --url.",
        )
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.REQ)
    with socket:
        socket.linger = 0
        socket.connect(instance.address("stats"))
        socket.send(b"")
        if not socket.poll(PATIENCE_SECONDS * 1000):
            text = f"the broker on the state folder {instance.state} does not answer"
            raise SpillgateError(Code.BROKER_UNAVAILABLE, text)
        return cast(Stats, msgspec.msgpack.decode(socket.recv()))
