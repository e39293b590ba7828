"""What the two clients share: where the broker is, and how a call is spelled."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

import msgspec

from spillgate.client.session import Call
from spillgate.errors import Code, SpillgateError
from spillgate.host.instance import Instance
from spillgate.protocol import tensors, wire

StateDir = str | os.PathLike[str]


class JobOptions(TypedDict, total=False):
    """How a job is scheduled. docs/client.md explains each key."""

    timeout: float | None
    priority: wire.Priority
    caller: str | None
    backlog: int
    cost: float | None
    batch_key: str | None
    admitted: bool
    request_id: str | None


def broker_address(address: str | None, state_dir: StateDir | None) -> str:
    if address is not None:
        if state_dir is not None or not str(address).startswith(("ipc://", "tcp://")):
            raise ValueError("give either an address such as 'tcp://host:port', or state_dir=")
        return address
    if state_dir is None:
        from spillgate.settings.sources import find_state_dir  # pydantic is slow to import

        state_dir = find_state_dir()
    return Instance(state_dir).address("clients")


def submission(
    model: str,
    inputs: Sequence[Mapping[str, Any]],
    params: Mapping[str, Any] | None,
    **options: Unpack[JobOptions],
) -> Call:
    request = wire.Submit(0, model, params=dict(params or {}), **options)
    try:  # here, so that a mistake is raised in the caller and not on a later resubmission
        wire.from_client.decode(wire.encode(request))
    except (TypeError, OverflowError, UnicodeError, RecursionError, msgspec.DecodeError) as error:
        raise SpillgateError(Code.INVALID_REQUEST, f"the job cannot be sent: {error}") from None
    return Call(request, [tensors.sendable(arrays) for arrays in inputs], request.timeout)
