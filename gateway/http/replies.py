"""JSON replies, and errors in the shape that each family of routes' clients expect."""

import math
from typing import Any

import msgspec
from aiohttp import web
from pydantic import ValidationError

from spillgate.errors import Code, SpillgateError
from spillgate.validation import explain


class BadFields(SpillgateError):
    """A request that does not fit its model. The replaced services answer that with a list."""

    def __init__(self, message: str, faults: list[dict[str, Any]]) -> None:
        super().__init__(Code.INVALID_REQUEST, message)
        self.faults = faults

    @classmethod
    def of(cls, error: ValidationError, where: str) -> "BadFields":
        faults = [
            {"type": fault["type"], "loc": [where, *fault["loc"]], "msg": fault["msg"]}
            for fault in error.errors(include_url=False)[:20]
        ]
        return cls(explain(error), faults)


def json_reply(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


def error_reply(path: str, error: SpillgateError) -> web.Response:
    # A message may quote the request, and JSON lets that hold half a surrogate pair.
    message = error.message.encode(errors="replace").decode()
    iopaint, tasks = path.startswith("/api/"), path.startswith(("/image/", "/tasks/"))
    if not (iopaint or tasks):
        reply = json_reply({"error": {"code": error.code, "message": message}}, error.status)
    elif isinstance(error, BadFields):
        reply = json_reply({"detail": error.faults}, 422)
    elif tasks:
        reply = json_reply({"detail": message}, error.status)
    else:
        errors = f"{error.status}: {message}"
        body = {"error": "HTTPException", "detail": message, "body": "", "errors": errors}
        reply = json_reply(body, error.status)
    reply.headers["X-Error-Code"] = error.code
    if error.code == Code.UNAUTHORIZED:
        reply.headers["WWW-Authenticate"] = "ApiKey"
    if error.retry_after is not None:
        reply.headers["Retry-After"] = str(math.ceil(error.retry_after))
    return reply
