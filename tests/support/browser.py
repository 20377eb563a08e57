"""Fixtures that drive a real Chromium. Import both: `from tests.support.browser import ...`."""

import os
import shutil

import pytest

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 375, "height": 760}

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_NO_BACKGROUND_TRAFFIC = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-first-run",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
)


def _unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


# A module long, not a session: while Playwright runs, its event loop makes `asyncio.run` fail.
@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, from PATH or else Playwright's own. It resolves no name but localhost."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        _unavailable("Playwright is not installed")
    with sync_playwright() as playwright:
        on_path = filter(None, map(shutil.which, _PROGRAMS))
        program = next(on_path, playwright.chromium.executable_path)
        if not os.path.exists(program):
            _unavailable("there is no Chromium; run `playwright install chromium`")
        chromium = playwright.chromium.launch(executable_path=program, args=_NO_BACKGROUND_TRAFFIC)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh tab of desktop size, patient enough for a busy machine."""
    context = browser.new_context(viewport=DESKTOP, accept_downloads=True)
    context.set_default_timeout(60_000)
    yield context.new_page()
    context.close()
