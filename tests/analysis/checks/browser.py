"""Opens pages that all show the given markup as text, and uses the controls of the last."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import sync_playwright

markup, *paths = sys.argv[1:]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
    page.set_default_timeout(120_000)
    troubles: list[object] = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or troubles.append(request))
    for path in paths:
        page.goto(Path(path).resolve().as_uri())
        assert page.title().endswith(" · Downbeat") and markup in page.inner_text("main"), path
        assert page.locator("script").count() == 1 and page.locator("img").count() == 0, path

    figure = page.locator('figure[aria-label="Steps"]')
    figure.hover()
    saved = {}
    for kind in ("svg", "png"):
        with page.expect_download() as download:
            figure.locator(f"[data-save={kind}]").click()
        assert download.value.suggested_filename == f"steps.{kind}"
        saved[kind] = download.value.path().read_bytes()
    assert markup[:20] in "".join(ElementTree.fromstring(saved["svg"]).itertext())
    assert saved["png"].startswith(b"\x89PNG") and int.from_bytes(saved["png"][16:20]) == 2080

    page.fill("#log input", "@A")
    assert page.locator("#log tbody tr:visible").count() == 3
    assert not troubles, troubles
