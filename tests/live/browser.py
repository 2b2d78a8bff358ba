"""Watches and steers the run of page.rs, whose link is in $LINK."""

import os
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
link = os.environ["LINK"]
url, token = link.split("#")
expect.set_options(timeout=60_000)


class Blank(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


elsewhere = ThreadingHTTPServer(("127.0.0.1", 0), Blank)
Thread(target=elsewhere.serve_forever, daemon=True).start()

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_context()
    browser.set_default_timeout(60_000)
    page = browser.new_page()
    troubles: list[object] = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or troubles.append(request))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else troubles.append(dialog.message))

    page.goto(url)
    expect(page.locator("#trouble")).to_contain_text("needs the run's token")
    page.goto(link)
    expect(page.locator("#grid .numbered")).to_have_count(200)
    assert token not in page.url and not browser.cookies()
    expect(page.locator("#waiting")).to_have_text("Waiting for student-007")
    expect(page.locator("#step-count")).to_contain_text("199 of 200 done")
    expect(page.locator("#lines .current")).to_have_text("[students] {")
    expect(page.locator("#grid [data-state=blocked]")).to_have_text("7")
    expect(page.locator("#statuses")).to_contain_text("<b>stuck</b>")
    expect(page.locator("#locks")).to_contain_text("printer")
    expect(page.locator("#log tbody")).to_contain_text("<img src=x onerror=alert(1)> 日本語")
    expect(page.locator("#busy path")).to_have_count(4)
    expect(page.locator("#busy path").first).not_to_have_attribute("d", page.get_attribute("#busy path", "d") or "")

    other = browser.new_page()
    other.goto(f"http://127.0.0.1:{elsewhere.server_port}/")
    attempts = other.evaluate(
        """([url, token]) => Promise.all([
            { mode: "no-cors", credentials: "include" },
            { headers: { Authorization: `Bearer ${token}` } },
        ].map((how) => fetch(`${url}api/stop`, { method: "POST", ...how }).then((r) => r.status, () => 0)))""",
        [url, token],
    )
    assert attempts == [0, 0], attempts
    other.close()

    page.reload()
    page.fill("#params input", "lots")
    page.press("#params input", "Enter")
    expect(page.locator("#params .bad")).to_contain_text("is not a")
    page.fill("#params input", "5")
    page.press("#params input", "Enter")
    page.click("#hold")
    expect(page.locator("#state")).to_have_text("holding")
    page.click("#grid [data-state=blocked]")
    page.click("#drop")
    expect(page.locator("#state")).to_have_text("held")
    expect(page.locator("#grid [data-state=dropped]")).to_have_text("7")
    page.select_option("#level", "warning")
    expect(page.locator("#log tbody tr")).to_have_count(2)
    expect(page.locator("#log tbody tr").first).to_contain_text("load is 5")
    page.click("#hold")
    expect(page.locator("#state")).to_have_text("degraded")
    assert page.locator("img").count() == 0 and not troubles, troubles
