"""The OpenAPI document, made from the routes, their docstrings and their request models."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel

from gateway.http.access import PUBLIC
from spillgate import __version__

F = TypeVar("F")

_BINARY = {"type": "string", "format": "binary"}
FILE = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}},
    "application/octet-stream": {"schema": _BINARY},
}


@dataclass(frozen=True)
class _Shapes:
    json: type[BaseModel] | None = None
    msgpack: type[BaseModel] | None = None
    query: type[BaseModel] | None = None
    content: dict[str, Any] = field(default_factory=dict)
    returns: str = "application/json"


_shapes: dict[object, _Shapes] = {}


def described(**shapes: Any) -> Callable[[F], F]:
    """Name a route's `json` or `msgpack` body, its `query`, and what it `returns`."""

    def note(handler: F) -> F:
        _shapes[handler] = _Shapes(**shapes)
        return handler

    return note


def document(routes: Iterable[web.AbstractRoute]) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    schemas: dict[str, Any] = {}
    for route in routes:
        family = route.handler.__module__.removeprefix("gateway.routes.")
        if route.resource and route.method != "HEAD" and "." not in family and family != "site":
            path = route.resource.canonical
            operation = _operation(path, route.handler, schemas) | {"tags": [family]}
            paths.setdefault(path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Spillgate", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
                "bearer": {"type": "http", "scheme": "bearer"},
            },
        },
    }


def _operation(path: str, handler: Any, schemas: dict[str, Any]) -> dict[str, Any]:
    def schema(model: type[BaseModel]) -> dict[str, Any]:
        found = model.model_json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(found.pop("$defs", {}))
        return found

    shapes = _shapes.get(handler, _Shapes())
    summary, _, description = (inspect.getdoc(handler) or "").partition("\n\n")
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", path)
    ]
    if shapes.query:
        fields = schema(shapes.query)["properties"]
        parameters += [{"name": name, "in": "query", "schema": s} for name, s in fields.items()]
    bodies = {"application/json": shapes.json, "application/msgpack": shapes.msgpack}
    content = {kind: {"schema": schema(m)} for kind, m in bodies.items() if m} | shapes.content
    return {
        "operationId": handler.__name__,
        "summary": summary,
        "description": description,
        "parameters": parameters,
        **({"requestBody": {"required": True, "content": content}} if content else {}),
        "responses": {
            "200": {"description": "Success", "content": {shapes.returns: {}}},
            "default": {"description": "An error. X-Error-Code has its code, the body its cause."},
        },
        "security": [] if path in PUBLIC else [{"key": []}, {"bearer": []}, {}],
    }
