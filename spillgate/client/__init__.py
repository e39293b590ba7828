"""The blocking and asyncio clients, and the session with the broker that both run on."""

from spillgate.client.asynchronous import AsyncClient
from spillgate.client.blocking import Client

__all__ = ["AsyncClient", "Client"]
