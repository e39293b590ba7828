"""The gateway's connection to the broker."""

from typing import Any, cast

from spillgate import AsyncClient, Code, Result, SpillgateError
from spillgate.client.session import Call
from spillgate.protocol import wire
from spillgate.protocol.stats import ModelSummary, Stats


class GatewayClient(AsyncClient):
    _farewell: SpillgateError | None = None

    async def report(self, name: str, counters: dict[str, Any], timeout: float) -> Stats:
        """The stats, once this gateway's counters have been added to them."""
        (answer,) = await self._wait(Call(wire.Stats(0, (name, counters)), timeout=timeout))
        return cast(Stats, answer.data)

    async def report_briefly(
        self, name: str, counters: dict[str, Any], timeout: float
    ) -> dict[str, ModelSummary]:
        """The same, for no more than the models' states."""
        question = wire.Models(0, wait=False, report=(name, counters))
        return dict((await self._wait(Call(question, timeout=timeout)))[0].data["models"])

    def give_up(self) -> None:
        """End every call, and any later one, with an error that has its caller try again."""
        text = "the server stopped before the work was done (server.grace_seconds)"
        self._farewell = SpillgateError(Code.SHUTTING_DOWN, text, retry_after=5)
        self._session.end_all(self._farewell)

    async def _wait(self, call: Call) -> list[Result]:
        if self._farewell:
            raise SpillgateError(*self._farewell.args)
        return await super()._wait(call)
