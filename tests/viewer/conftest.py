import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def page():
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-quic"]
        ).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console",
            lambda message: (
                message.type == "error"
                and "Failed to load resource" not in message.text  # as when a server is stopped
                and problems.append(message.text)
            ),
        )
        page.on(
            "request",
            lambda r: (
                r.url.startswith(("file:", "data:", "http://127.0.0.1")) or problems.append(r.url)
            ),
        )
        yield page
        assert problems == [] and page.locator("main img:not(.kept), main b, main i").count() == 0
