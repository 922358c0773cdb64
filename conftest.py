"""Fixtures for the tests and for the examples in docstrings."""

import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import polhode as ph

# As in the command line: traces make many objects, and little garbage.
gc.set_threshold(50_000)
# For pytest-xdist's workers, which have a core each.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(ph=ph, np=np)


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """It starts empty, and pytest-xdist's workers share it, so that nothing is compiled twice."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLHODE_CACHE", os.environ.get("POLHODE_CACHE") or str(folder))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    if not os.environ.get("POLHODE_DATA"):
        pytest.skip("POLHODE_DATA is not set, so there is no reference data")
    return Path(os.environ["POLHODE_DATA"]).resolve(strict=True)


@pytest.fixture
def rng():
    return np.random.default_rng(2026)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    found = os.environ.get("POLHODE_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    # WebGL is drawn in software. To compose the page through it too takes three times as long.
    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=flags)


@pytest.fixture(scope="session")
def _offline(browser):
    context = browser.new_context(offline=True)
    context.set_default_navigation_timeout(120_000)
    return context


@pytest.fixture
def show(_offline):
    """Open a page with no network. An error or a request that it makes fails the test."""
    problems = []

    def open_page(path):
        page = _offline.new_page()
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith("http") and problems.append(r.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        return page

    yield open_page
    for page in _offline.pages:
        page.close()
    assert problems == []
