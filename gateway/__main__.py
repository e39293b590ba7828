"""`python -m gateway`"""

import asyncio
import os
import resource
import signal
import sys

import uvloop
from aiohttp import web

from gateway.app import create_app, drain
from spillgate.host import process
from spillgate.pictures.opencv import cv2
from spillgate.settings import Settings, SettingsError
from spillgate.settings.fallback import load_or_fallback

# After the grace period, the time that a finished reply has to leave.
LAST_WRITES_SECONDS = 2


async def serve(settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    app = create_app(settings)
    runner = web.AppRunner(
        app,
        handler_cancellation=True,  # a caller who hangs up cancels its jobs
        shutdown_timeout=LAST_WRITES_SECONDS,
        access_log=None,
    )
    await runner.setup()
    try:
        server = settings.server
        await web.TCPSite(
            runner, server.host, server.port, backlog=1024, reuse_port=server.processes > 1
        ).start()
        await stop.wait()
        await drain(app)
    finally:
        await runner.cleanup()


def main() -> None:
    try:
        settings = load_or_fallback()
        process.begin(os.environ.get("SUPERVISOR_PROCESS_NAME", "gateway"), settings.log_level)
        cv2.setNumThreads(1)  # requests run side by side, and the engines want the cores
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # one for each caller
        uvloop.run(serve(settings))
    except (SettingsError, OSError) as error:
        sys.exit(f"gateway: {error}")


if __name__ == "__main__":
    main()
