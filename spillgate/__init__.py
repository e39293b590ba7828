"""Spillgate's clients, and what its processes share. `spillgate up` runs the server."""

from spillgate import aliases  # noqa: F401  # first, so that it sees every other import
from spillgate.client import AsyncClient, Client
from spillgate.errors import Code, SpillgateError
from spillgate.result import Result

__version__ = "0.1.0"
__all__ = ["AsyncClient", "Client", "Code", "Result", "SpillgateError"]
