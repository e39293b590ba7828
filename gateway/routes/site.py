"""The web page, and the API's own documentation. Nothing on them comes from another host."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aiohttp import web
from typing_extensions import TypedDict

from gateway.http import openapi
from gateway.http.dialect import Dialect
from gateway.http.replies import json_reply
from gateway.services import SERVICES
from spillgate import __version__

routes = web.RouteTableDef()

WEB = Path(__file__).parent.parent / "web"
POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; "
    "frame-ancestors 'none'"
)

_swagger = find_spec("swagger_ui")  # only its files are wanted, so it is not imported
assert _swagger and _swagger.origin
routes.static("/static/swagger", Path(_swagger.origin).with_name("static"))

# The pages themselves are left out: they are served only under their policies.
ASSETS = {
    path.relative_to(WEB).as_posix(): path
    for path in WEB.rglob("*")
    if path.suffix in (".css", ".js", ".svg")
}


@routes.get("/static/{name:.+}")
async def asset(request: web.Request) -> web.StreamResponse:
    if not (path := ASSETS.get(request.match_info["name"])):
        raise web.HTTPNotFound
    # Checked at each load, or after an upgrade a browser would mix old modules with new.
    return web.FileResponse(path, headers={"Cache-Control": "no-cache"})


class About(TypedDict):
    service: str
    version: str
    status: str
    docs: str
    health: str


@routes.get("/")
@openapi.described(replies={openapi.JSON: About, "text/html": str})
async def home(request: web.Request) -> web.StreamResponse:
    """The web page for a browser, and for anyone else, what this service is."""
    if "text/html" in request.headers.get("Accept", ""):
        return _page("index.html", POLICY)
    about = {"service": "Spillgate", "version": __version__, "status": "running"}
    reply = json_reply(about | {"docs": "/docs", "health": "/health"})
    reply.headers["Vary"] = "Accept"
    return reply


@routes.get("/docs")
async def docs(request: web.Request) -> web.StreamResponse:
    return _page("docs.html", POLICY + "; style-src 'self' 'unsafe-inline'")


@routes.get("/openapi.json")
async def specification(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    return json_reply(await services.off_loop(_specification, *services.dialects))


@cache
def _specification(*dialects: Dialect) -> dict[str, Any]:
    return openapi.document(dialects)


def _page(name: str, policy: str) -> web.FileResponse:
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-cache", "Vary": "Accept"}
    return web.FileResponse(WEB / name, headers=headers)
