"""Start Prefect's server and UI as a child process."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from catloop.errors import CatloopError
from catloop.flows.environment import catloop_home

START_SECONDS = 300


def _answer(signed_in: bool = True) -> int | None:
    user, _, password = os.environ["PREFECT_API_AUTH_STRING"].partition(":")
    url = f"{os.environ['PREFECT_API_URL']}/admin/version"
    try:
        return httpx.get(
            url, auth=(user, password) if signed_in else None, trust_env=False
        ).status_code
    except httpx.TransportError:
        return None


def stop_politely() -> None:
    """Let a request to terminate unwind like Ctrl+C, so that the server is stopped too."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


@contextmanager
def running_server(host: str, port: int) -> Iterator[None]:
    """A server left by an earlier `serve` of this user is used as it is."""
    log_file = catloop_home() / f"server-{port}.log"
    if (answer := _answer(signed_in=False)) is not None:
        if answer != httpx.codes.UNAUTHORIZED or _answer() != httpx.codes.OK:
            raise CatloopError(f"Another program is using port {port}. Choose one with --port.")
        yield
        return
    command = [
        sys.executable,
        "-m",
        "prefect",
        "server",
        "start",
        "--host",
        host,
        "--port",
        str(port),
    ]
    with log_file.open("w") as log:
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=catloop_home()
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while _answer() != httpx.codes.OK:
            if server.poll() is not None or time.monotonic() > deadline:
                raise CatloopError(f"The Prefect server did not start. See {log_file}.")
            time.sleep(0.2)
        yield
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()
