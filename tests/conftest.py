import os
import shutil
import subprocess
import tempfile
import uuid
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

pytest.register_assert_rewrite("tests.support")

from tests.support import free_port, need, open_campaign, program  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_outside_prefect(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CATLOOP_HOME", str(tmp_path / "home"))


@pytest.fixture
def make(tmp_path):
    return partial(open_campaign, tmp_path / "campaign")


@pytest.fixture
def port():
    return free_port()


@pytest.fixture(scope="session")
def postgres():
    """A server of the tests' own."""
    control = program("pg_ctl", *sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")))
    need(os.name == "posix", "a POSIX system to start PostgreSQL")
    home, number = Path(tempfile.mkdtemp()), free_port()
    owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    if owner:
        shutil.chown(home, owner)

    def pg_ctl(*arguments):
        command = [control, "-D", home / "data", *arguments]
        subprocess.run(command, check=True, user=owner, cwd=home, stdout=subprocess.DEVNULL)

    pg_ctl("init", "-o", "-A trust -U catloop -E UTF8 --no-sync")
    pg_ctl("start", "-l", home / "log", "-o", f"-h 127.0.0.1 -p {number} -k {home} -F")
    yield f"postgresql://catloop@127.0.0.1:{number}"
    pg_ctl("stop", "-m", "immediate")
    shutil.rmtree(home)


@pytest.fixture
def postgres_url(postgres):
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def make_on_each_store(request, tmp_path):
    make = partial(open_campaign, tmp_path / "campaign")
    if request.param == "sqlite":
        return make
    return partial(make, store={"url": request.getfixturevalue("postgres_url")})


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        page, outside = browser.new_page(viewport={"width": 1200, "height": 900}), []
        page.route(
            lambda url: "//127.0.0.1:" not in url,
            lambda x: (outside.append(x.request.url), x.abort()),
        )
        yield page
        browser.close()
    assert outside == []
