import os
import uuid
from functools import partial

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

pytest.register_assert_rewrite("tests.support")

from tests.postgres import running_postgres  # noqa: E402
from tests.served import Served  # noqa: E402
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
    with running_postgres() as url:
        yield url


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


@pytest.fixture
def served(port, tmp_path):
    need(os.name == "posix", "process groups")
    server = Served(port, tmp_path / "serve.log")
    yield server
    server.kill()
