"""`catloop serve` as a child process."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support import eventually


class Served:
    def __init__(self, port, log):
        self.port, self.log, self.processes = port, log, []
        self.address = f"http://127.0.0.1:{port}"

    def start(self, *arguments, **environment):
        command = [sys.executable, "-m", "catloop", "serve", *arguments, "--port", str(self.port)]
        with self.log.open("w") as log:
            process = subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                start_new_session=True,
                env=os.environ | environment,
            )
        self.processes.append(process)
        eventually(
            lambda: (
                f"Serving at {self.address}" in self.log.read_text() or process.poll() is not None
            )
        )
        assert process.poll() is None, self.log.read_text()

    def kill(self):
        while self.processes:
            process = self.processes.pop()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @property
    def password(self):
        return Path(os.environ["CATLOOP_HOME"], "password").read_text()

    def api(self, path, body=None):
        method, auth = "GET" if body is None else "POST", tuple(self.password.split(":"))
        url = f"{self.address}/api/{path}"

        def served():
            answer = httpx.request(method, url, json=body, auth=auth, trust_env=False, timeout=60)
            # Prefect says this while its SQLite file is busy, and its own client asks again too.
            return answer.status_code != httpx.codes.SERVICE_UNAVAILABLE and answer

        return eventually(served, 60).raise_for_status().json()

    def forms(self):
        return self.api(
            "flow_runs/filter", {"flow_runs": {"state": {"type": {"any_": ["PAUSED"]}}}}
        )

    def form_for(self, campaign):
        wanted = {"folder": str(campaign.folder), "seen": campaign.batch()["seen"]}
        return eventually(
            lambda: next(
                (x for x in self.forms() if wanted.items() <= x["parameters"].items()), None
            )
        )

    def answer(self, form, **answer):
        self.api(f"flow_runs/{form['id']}/resume", {"run_input": {"name": "Lab A"} | answer})
