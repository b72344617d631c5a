"""The interactive tour, served on loopback and driven in headless Chromium."""

import contextlib
import math
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from tests.support import ROOT

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")]

LOOPBACK = "127.0.0.1"
PATIENCE = 120_000  # Milliseconds. Only a failing test waits this long.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-pings",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]


@contextlib.contextmanager
def served(folder):
    """Run the tour as its docstring says, and give its address once it answers."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "marimo", "run", ROOT / "examples" / "tour.py", "--headless"]
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "--host", LOOPBACK, "--port", str(port)],
            cwd=folder,
            env=os.environ
            | {"PYTHONPATH": str(ROOT), "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
            | {"XDG_CONFIG_HOME": str(folder), "XDG_STATE_HOME": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        wait_until_listening(server, port)
        yield f"http://{LOOPBACK}:{port}"
    finally:
        server.kill()
        server.wait()
        print(log.read_text())
    assert "Traceback" not in log.read_text()


def wait_until_listening(server, port):
    for _ in range(PATIENCE // 100):
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection((LOOPBACK, port)).close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            pytest.fail(f"marimo exited with status {server.wait(timeout=0.1)}")
    return pytest.fail("marimo did not start listening")


@contextlib.contextmanager
def opened(address):
    """A page at the address, which can reach nothing but loopback."""
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with playwright.sync_playwright() as driver:
        # Chromium cannot sandbox itself as root. Playwright then passes --no-sandbox.
        browser = driver.chromium.launch(
            executable_path=CHROMIUM, args=OFFLINE, chromium_sandbox=not root, timeout=PATIENCE
        )
        with contextlib.closing(browser):
            page = browser.new_page(viewport={"width": 1200, "height": 900})
            page.set_default_timeout(PATIENCE)
            expect.set_options(timeout=PATIENCE)
            elsewhere = re.compile(rf"^(?!{re.escape(address)}/)")
            page.route(elsewhere, lambda route: route.abort())
            page.goto(address)
            yield page


def choose(page, option):
    page.get_by_role("radio", name=option, exact=True).click()


def slider(page, label):
    return page.locator("marimo-slider", has_text=label).get_by_role("slider")


def drag_to_end(page, label, side):
    """Drag a slider with the mouse, towards the "left" or "right" edge of the window."""
    thumb = slider(page, label)
    thumb.hover()
    box = thumb.bounding_box()
    page.mouse.down()
    page.mouse.move(0 if side == "left" else page.viewport_size["width"] - 1, box["y"], steps=4)
    page.mouse.up()


def shows(panel, *texts):
    for text in texts:
        expect(panel.get_by_text(text).first).to_be_visible()


def reads(panel, label, value):
    """Wait for the box with this label to hold exactly this value."""
    box = panel.locator("marimo-stat", has_text=label)
    expect(box.get_by_text(value, exact=True)).to_be_visible()


def picture(panel):
    """The source of the panel's main picture, once the browser has decoded it."""
    return panel.locator("img").first.evaluate("image => image.decode().then(() => image.src)")


def follow_the_network(page):
    panel = page.locator("#network")
    shows(panel, "The input is (1, 2)")
    pictures = {picture(panel)}
    for step, *texts in [
        ("Weighted sums", "The weighted sums are (−1, 1)", "z₁ = 1 × 1 − 1 × 2 + 0 = −1"),
        ("Hidden units", "give (0, 1)", "h₁ = ReLU(−1) = 0, so this unit is off"),
        ("Logits", "The logits are (0, 2, 0)"),
        ("Probabilities", "Class 1 wins", f"{math.exp(2) / (math.exp(2) + 2):.1%}"),
    ]:
        choose(page, step)
        shows(panel, *texts)
        pictures.add(picture(panel))
    assert len(pictures) == 5

    choose(page, "Sigmoid")
    shows(panel, "class 1 = exp(1.19) / 6.85 = 48.2%", "Class 1 wins")
    choose(page, "Hidden units")
    shows(panel, "give (0.27, 0.73)")
    expect(panel).not_to_contain_text("is off")

    choose(page, "ReLU")
    choose(page, "Logits")
    slider(page, "Input x₂").press("Home")
    shows(panel, "The logits are (9, −4, −2)")
    choose(page, "Probabilities")
    shows(panel, "Class 0 wins")
    slider(page, "Input x₁").press("Home")
    shows(panel, "Class 2 wins")


def compare_the_losses(page):
    panel = page.locator("#loss")
    notice = panel.get_by_text("Confident and wrong")

    def scores(mse, cross_entropy):
        reads(panel, "MSE", f"{mse:.3f}")
        reads(panel, "Cross-entropy", f"{cross_entropy:.3f}")

    scores(0.3**2, -math.log(0.7))
    expect(notice).to_have_count(0)
    before = picture(panel)
    drag_to_end(page, "Probability of the true class", "left")
    scores(0.999**2, -math.log(0.001))
    shows(panel, "Confident and wrong", "true logit: 0.002", "true logit: 0.999")
    assert picture(panel) != before
    drag_to_end(page, "Probability of the true class", "right")
    scores(0.001**2, -math.log(0.999))
    expect(notice).to_have_count(0)

    def scores_logits(logits, truth):
        total = sum(map(math.exp, logits))
        errors = [math.exp(z) / total - (k == truth) for k, z in enumerate(logits)]
        scores(sum(error**2 for error in errors) / 3, math.log(total) - logits[truth])

    choose(page, "Three classes")
    scores_logits([0, 2, 0], truth=1)
    drag_to_end(page, "Logit 0", "right")
    scores_logits([6, 2, 0], truth=1)
    expect(notice).to_be_visible()
    choose(page, "Class 0")
    scores_logits([6, 2, 0], truth=0)
    expect(notice).to_have_count(0)


def walk_down_the_bowl(page):
    # The cost is 1/4 + 3u²/2 + uv + v², with u = w − 2 and v = b + 1.
    panel = page.locator("#bowl")

    def stands_at(place, cost, gradient):
        shows(panel, f"(w, b) = {place}")
        reads(panel, "Cost", cost)
        reads(panel, "Gradient", gradient)

    def click(name):
        page.get_by_role("button", name=name, exact=True).click()

    stands_at("(−3, 2)", "31.75", "(−12, 1)")
    click("Take one step")
    stands_at("(−1.8, 1.9)", "19.3", "(−8.5, 2)")
    click("Back to the start")
    stands_at("(−3, 2)", "31.75", "(−12, 1)")
    slider(page, "Bias b").press("Home")
    stands_at("(−3, −4)", "61.75", "(−18, −11)")

    before = picture(panel)
    click("Walk downhill")
    shows(panel, "At the minimum")
    stands_at("(2, −1)", "0.25", "(0, 0)")
    assert picture(panel) != before

    slider(page, "Learning rate").press("End")
    shows(panel, "Step 0:")
    click("Take one step")
    shows(panel, "Step 1: (w, b) = (7.8, 2.6)", "Overshooting")


def test_a_reader_can_take_the_whole_tour(tmp_path):
    # One test, so that parallel workers do not each start a server and a browser.
    with served(tmp_path) as address, opened(address) as page:
        follow_the_network(page)
        compare_the_losses(page)
        walk_down_the_bowl(page)
