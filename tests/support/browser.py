"""The Chromium on PATH, driven by Playwright, with nothing to say to any other machine."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support.programs import program

PHONE = {"width": 360, "height": 640}
DESKTOP = {"width": 1280, "height": 900}
QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium-browser") or program("chromium")
    expect.set_options(timeout=12_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu"])
        try:
            yield launched
        finally:
            launched.close()


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, its event loop keeps `asyncio.run` from working in other tests."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport=DESKTOP, locale="en-US")
    context.set_default_timeout(120_000)
    yield context.new_page()
    context.close()


def serious_faults(page):
    """What axe-core holds against the page as it is now, by the rule's id."""
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(page).response["violations"]
    grave = (each for each in found if each["impact"] in ("serious", "critical"))
    return {each["id"]: [node["html"] for node in each["nodes"]][:3] for each in grave}
