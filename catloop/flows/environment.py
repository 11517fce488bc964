"""Prefect's settings, as environment variables that its servers and flow runs inherit."""

import atexit
import os
import secrets
import shutil
import tempfile
from pathlib import Path

_QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def turn_telemetry_off() -> None:
    """Keep Prefect from reporting its use to anyone."""
    os.environ.update(_QUIET)


def has_own_server() -> bool:
    """Say whether the user has named a Prefect server.

    Only this variable counts: a saved Prefect profile must not send results to its cloud.
    """
    return bool(os.environ.get("PREFECT_API_URL"))


def _private_server(home: Path, password: str) -> None:
    os.environ.setdefault("PREFECT_HOME", str(home))
    os.environ["PREFECT_PROFILES_PATH"] = str(home / "profiles.toml")
    os.environ["PREFECT_API_AUTH_STRING"] = os.environ["PREFECT_SERVER_API_AUTH_STRING"] = password
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))


def new_password() -> str:
    """Return a random password for a private Prefect server."""
    return f"catloop:{secrets.token_urlsafe(18)}"  # Prefect takes user:password as one secret


def use_temporary_server() -> None:
    """Have Prefect start a private server that ends with this process, unless one is named."""
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "WARNING")
    if not has_own_server():
        home = Path(tempfile.mkdtemp(prefix="catloop-prefect-"))
        # Handlers run last to first, so this one follows Prefect's own, which stops the server.
        atexit.register(shutil.rmtree, home, ignore_errors=True)
        _private_server(home, new_password())
        os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
        os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "300"


def catloop_home() -> Path:
    """Return the folder that holds the password and the Prefect database of `serve`."""
    return Path(os.environ.get("CATLOOP_HOME") or Path.home() / ".catloop")


def password_file() -> Path:
    """Return the file with the server's password. It is made on first use, for its owner only."""
    path = catloop_home() / "password"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists() or not path.read_text().strip():
        path.touch(mode=0o600)
        path.write_text(new_password())
    return path


def use_lasting_server(host: str, port: int) -> None:
    """Point Prefect at the server of `serve`, whose runs outlive a restart."""
    _private_server(catloop_home() / "prefect", password_file().read_text().strip())
    address = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"
    os.environ["PREFECT_API_URL"] = f"{address}/api"
    os.environ["PREFECT_SERVER_UI_API_URL"] = "/api"  # right under any name that the browser uses
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = address
