"""Write down what a release does, by running it. README.md says how."""

import ast
import asyncio
import base64
import inspect
import json
import os
import signal
import sqlite3
import sys
import tempfile
import threading
from contextlib import closing, suppress
from enum import EnumType
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import get_args, get_type_hints
from urllib.parse import urlencode

import describe
import msgpack
import numpy as np
import zmq
from pydantic import BaseModel
from stacks import pdf, picture, server_for

from spillgate import AsyncClient, Code, SpillgateError
from spillgate.settings import load_settings
from spillgate.settings.schema import BUILT_IN
from spillgate.settings.sources import INHERITED
from tests.files import FileServer
from tests.server import ROOT, wait_until

PACKAGES = ("broker", "engines", "gateway", "shm", "spillgate")
DOCUMENTED = [
    *("spillgate", "spillgate.errors", "spillgate.inpainting", "spillgate.page"),
    *("spillgate.result", "spillgate.signature", "engines.download", "engines.model"),
]
ALSO_DOCUMENTED = [
    *("spillgate.calls:JobOptions", "spillgate.settings:load_settings"),
    *("spillgate.wire:VERSION", "spillgate.wire:Submit", "spillgate.wire:Tensor"),
]
SPECIAL = {"__enter__", "__exit__", "__aenter__", "__aexit__"}
INHERITED_VALUES = {
    "EXAMPAPER_HYBRID_OCR": "0",
    "DEEPSEEK_OCR_API_KEYS": "one, two",
    "ALLOWED_OSS_DOMAINS": "files.example,.store.example",
    "API_HOST": "localhost",
    "MODEL_PATH": "/srv/weights",
    "GPU_MEMORY_UTILIZATION": "0.5",
    "LOG_LEVEL": "DEBUG",
}
CONTEXT = {"language": "en", "direction": "vertical", "custom_prompt": "Say 什么"}
CONTEXT |= {"image_name": "a", "image_background": "b"}
CONTEXT |= {"historical_context": "c", "artistic_notes": "d"}
FIRST, SECOND = {"X-API-Key": "first-key"}, {"Authorization": "Bearer second-key"}
HELD_FROM = 200


def save(file, entries):
    """JSON, with a line for each entry."""
    lines = [f"{json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in entries.items()]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def defined_in(file):
    found = []
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            found.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                names = [n for n in ast.walk(target) if isinstance(n, ast.Name)]
                found += [n.id for n in names if isinstance(n.ctx, ast.Store)]
    return {name for name in found if not name.startswith("_") or name == "__version__"}


def names():
    found = {}
    for file in sorted(file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        module = ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        if module != "spillgate.__main__" and ".migrations." not in module:  # those are scripts
            exported = getattr(import_module(module), "__all__", ())
            found[module] = sorted({*defined_in(file), *exported})
    return found


def api(modules):
    models = [*BUILT_IN.values(), "engines.readers:CpuReaders"]
    paths = [f"{module}:{name}" for module in DOCUMENTED for name in modules[module]]
    found = {}
    for path in [*paths, *ALSO_DOCUMENTED, *models]:
        thing = resolve_name(path)
        if path.endswith((":__version__", ":log")):
            continue
        found[path] = describe.api(thing)
        if not inspect.isclass(thing) or "parameters" not in found[path]:
            continue
        ours = [base for base in thing.__mro__ if base.__module__.partition(".")[0] in PACKAGES]
        for name in sorted({name for base in ours for name in vars(base)}):
            if not name.startswith("_") or name in SPECIAL:
                about = describe.api(getattr(thing, name))
                # A built-in model's sizes are estimates, which may be bettered.
                free = path in models and "value" in about and name != "inputs"
                found[f"{path}.{name}"] = {} if free else about
    return found


def leaves(tree, path=()):
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def all_given(section):
    parts = [part for part in vars(section).values() if isinstance(part, BaseModel)]
    return section.model_fields_set == set(vars(section)) and all(map(all_given, parts))


def settings(release):
    every = load_settings({"SPILLGATE_CONFIG": str(release / "every_key.toml")})
    assert all_given(every) and all_given(every.pools["mine"]), "every_key.toml lacks a key"
    file = {"SPILLGATE_CONFIG": "RELEASE/every_key.toml"}
    variables = {
        "SPILLGATE_" + "__".join(path).upper(): ",".join(
            map(str, value if isinstance(value, list) else [value])
        )
        for path, value in leaves(describe.settings(release, file))
        if value not in (None, {}, []) and "only" not in path
    }
    folders = {"SPILLGATE_STATE_DIR": "/srv/state", "SPILLGATE_CACHE_DIR": "/srv/cache"}
    cases = {"the file": file, "its own variables": variables, "defaults": folders}
    found = {
        name: {"variables": given, "values": describe.settings(release, given)}
        for name, given in cases.items()
    }
    for name, keys in INHERITED.items():
        given = {name: INHERITED_VALUES.get(name, "7")}
        values, sections = describe.settings(release, given), {k.split(".")[0] for k in keys}
        found[name] = {"variables": given, "values": {s: values[s] for s in sorted(sections)}}
    return found


def command_lines():
    """Each command with only what it needs, then with each flag and each of its choices."""

    def samples(parameter):
        hint = get_type_hints(command.callback)[parameter.name]
        enums = [kind for kind in (hint, *get_args(hint)) if isinstance(kind, EnumType)]
        return [member.value for kind in enums for member in kind] or ["2"]

    found = {}
    for name, command in describe.commands().items():
        needed, extras = [name], []
        for p in command.params:
            if p.param_type_name == "argument":
                (needed if p.required else extras).append(samples(p)[0])
            elif p.is_flag:
                extras += [*p.opts, *p.secondary_opts]
            else:
                extras += [f"{flag} {value}" for flag in p.opts for value in samples(p)]
                needed += [f"{p.opts[0]} 1"] if p.required else []
        bare = describe.parsed(start := " ".join(needed))
        found[start] = bare
        for extra in extras:
            values = describe.parsed(f"{start} {extra}").items()
            found[f"{start} {extra}"] = {
                k: v for k, v in values if v != bare[k] or k in extra.split()
            }
    return found


def routes(server):
    """Each route's parameters, and its answer to a request with no body."""
    found = {}
    for path, methods in server.http("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            sample = path.format(level="min", id="0", model="deskew")
            found[f"{method.upper()} {path}"] = {
                "parameters": sorted(p["name"] for p in operation.get("parameters", ())),
                "sample": sample,
            }
    for path in ("/", "/docs", "/openapi.json", "/static/icon.svg"):
        found.setdefault(f"GET {path}", {"sample": path})
    for route, about in found.items():
        reply = server.http(about["sample"], None, None, route.split()[0])
        about |= {"status": reply.status, "type": reply.headers.get_content_type()}
        about["code"] = reply.headers["X-Error-Code"]
        if about["type"] == "application/json" and route != "GET /openapi.json":
            about["kinds"] = describe.kinds(reply.json())
    return found


def overheard(server, call):
    """The messages that `call(client)` sends to the broker, and the last answer to them."""
    context, address = zmq.Context.instance(), f"ipc://{server.folder}/relay"
    sent, answers, over = [], [], threading.Event()

    def relay():
        with context.socket(zmq.ROUTER) as front, context.socket(zmq.DEALER) as back:
            front.bind(address)
            back.connect(server.instance.address("clients"))
            while not over.is_set():
                if front.poll(5):
                    peer, *parts = front.recv_multipart()
                    sent.append(parts)
                    back.send_multipart(parts)
                if back.poll(5):
                    answers.append(back.recv_multipart())
                    front.send_multipart([peer, *answers[-1]])

    def outcomes():
        return [parts for parts in answers if msgpack.unpackb(parts[0])["type"] != "heartbeat"]

    async def talk():
        async with AsyncClient(address, shared_memory=False) as client:
            with suppress(SpillgateError, TimeoutError):
                await call(client)
            await asyncio.to_thread(wait_until, outcomes)

    thread = threading.Thread(target=relay)
    thread.start()
    try:
        asyncio.run(talk())
    finally:
        over.set()
        thread.join()
    header, *frames = outcomes()[0]
    return {
        "sent": [[part.hex() for part in parts] for parts in dict.fromkeys(map(tuple, sent))],
        "heartbeat": describe.kinds(msgpack.unpackb(answers[0][0])),
        "answer": msgpack.unpackb(header),
        "frames": [frame.hex() for frame in frames],
    }


def wire(server):
    tensors = {"image": np.full((2, 3, 3), 7, np.uint8), "mask": np.eye(2, 3, dtype=np.uint8)}
    image, endless = tensors["image"], np.full((2, 3, 3), 99, np.uint8)
    options = {"timeout": 200, "priority": "bulk", "caller": "me", "backlog": 2, "cost": 0.5}
    options |= {"batch_key": "alike", "admitted": True, "request_id": "mine"}
    calls = {
        "check": lambda client: client.check("ocr"),
        "check the inpainter": lambda client: client.check(None),
        "check an unknown model": lambda client: client.check("nothing"),
        "stats": lambda client: client.stats(),
        "submit": lambda client: client.infer("red", tensors),
        "submit with every option": lambda client: client.infer("red", tensors, **options),
        "submit with parameters": lambda client: client.ocr(image, {"level": "max"}, model="grey"),
        "submit the wrong tensors": lambda client: client.infer("red", {"image": image}),
        "cancel": lambda client: asyncio.wait_for(client.ocr(endless), 2),
    }
    found = {name: overheard(server, call) for name, call in calls.items()}
    for exchange in found.values():
        answer = exchange["answer"]
        exchange["kinds"] = describe.kinds(answer)
        for varying in ("waiting", "running", "message", "engine"):
            answer.pop(varying, None)
    del found["stats"]["answer"]["data"]
    return found


class Tasks:
    """Submits to a server, and keeps what was sent."""

    def __init__(self, server):
        self.server = server
        self.found = {}

    def submit(self, name, level, body, headers=None, **query):
        path = f"{level}?{urlencode(query)}"
        task = {"id": self.server.submit(path, body, headers), "headers": headers or {}}
        if "Idempotency-Key" in task["headers"]:
            task |= {"path": f"/image/{path}", "body": base64.b64encode(body).decode()}
        self.found[name] = task
        return task

    def poll(self, task):
        return self.server.http(f"/tasks/{task['id']}", None, task["headers"]).json()

    def finish(self, *args, **query):
        task = self.submit(*args, **query)
        self.server.outcome(task["id"], task["headers"])

    def cancel(self, *args):
        task = self.submit(*args)
        self.server.http(f"/tasks/{task['id']}", None, task["headers"], "DELETE")

    def begin(self, *args, saved):
        task = self.submit(*args)
        task["saved"] = saved
        wait_until(lambda: self.poll(task)["progress"]["pages_done"] == len(saved))

    def stop_claiming(self):
        os.kill(self.server.pid_of("broker"), signal.SIGSTOP)


def open_tasks(tasks, files):
    for grey, level in enumerate(("min", "middle", "max"), 1):
        tasks.finish(f"completed at {level}", level, picture(grey))
    tasks.finish("completed but for a page", "max", pdf(4, 13, 5), model="grey", **CONTEXT)
    urls = {"image_urls": [files.url(picture(6)), files.url(b"no picture")]}
    tasks.finish("completed from URLs", "min", urls)
    tasks.finish("completed with an idempotency key", "min", picture(7), {"Idempotency-Key": "a"})
    tasks.finish("failed in the model", "min", picture(13))
    tasks.finish("failed to decode", "min", b"\x00no picture")
    tasks.cancel("cancelled", "min", picture(99))
    tasks.begin("midway through an upload", "min", pdf(101, 102, 201, 202), saved=[101, 102])
    url = {"image_url": files.url(pdf(103, 203))}
    tasks.begin("midway through a download", "middle", url, saved=[103])
    tasks.stop_claiming()
    tasks.submit("pending upload", "min", picture(21))
    tasks.submit("pending at max", "max", picture(22))
    fields = {"model": "grey", "pages": "1,3-", **CONTEXT}
    key = {"Idempotency-Key": "b"}
    tasks.submit("pending with every field", "max", pdf(23, 24, 25), key, **fields)


def keyed_tasks(tasks, files):
    key = {"Idempotency-Key": "a"}
    tasks.finish("completed under the first key", "max", picture(1), FIRST | key, **CONTEXT)
    tasks.finish("completed under the second key", "min", picture(2), SECOND | key)
    tasks.stop_claiming()
    tasks.submit("pending at a level", "middle", picture(21), SECOND)
    tasks.submit("pending with a prompt", "max", picture(22), FIRST, **CONTEXT)


def database(data, folder, submit):
    """Kill a server amid its tasks and dump its database. Then see how the release ends them."""
    downloads = {"allowed_hosts": ["127.0.0.1"]}
    server = server_for(data, folder, {"endless_from": HELD_FROM}, downloads=downloads)
    tasks = Tasks(server)
    with FileServer() as files, server:
        try:
            submit(tasks, files)
            for name, task in tasks.found.items():
                task["status"] = status = tasks.poll(task)["status"]
                word = name.split()[0]
                assert status == {"midway": "processing", "cancelled": "failed"}.get(word, word)
        finally:
            server.kill()
    with closing(sqlite3.connect(server.state / "tasks.db")) as db:
        (data / "tasks.sql").write_text("\n".join(db.iterdump()) + "\n")
    with server_for(data, folder) as server:
        for task in tasks.found.values():
            task["reply"] = server.outcome(task["id"], task["headers"])
        save(data / "tasks.json", tasks.found)
        if data.name == "open":
            save(data.parent / "wire.json", wire(server))
            save(data.parent / "routes.json", routes(server))


def main(release):
    save(release / "names.json", modules := names())
    save(release / "api.json", api(modules))
    save(release / "errors.json", {code: SpillgateError(code, "").status for code in Code})
    save(release / "settings.json", settings(release))
    save(release / "commands.json", command_lines())
    for name, submit in {"open": open_tasks, "keyed": keyed_tasks}.items():
        with tempfile.TemporaryDirectory() as folder:
            database(release / name, Path(folder), submit)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
