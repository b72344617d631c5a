"""The interactive tour, served on loopback and driven in headless Chromium.

`test_tour_parts.py` checks its numbers and words more widely, without a browser.
"""

import contextlib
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
    """An empty page, which can reach nothing but the address."""
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with playwright.sync_playwright() as driver:
        # Chromium cannot sandbox itself as root. Playwright then passes --no-sandbox.
        browser = driver.chromium.launch(
            executable_path=CHROMIUM, args=OFFLINE, chromium_sandbox=not root, timeout=PATIENCE
        )
        with contextlib.closing(browser):
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.set_default_timeout(PATIENCE)
            expect.set_options(timeout=PATIENCE)
            elsewhere = re.compile(rf"^(?!{re.escape(address)}/)")
            page.route(elsewhere, lambda route: route.abort())
            yield page


def radio(page, option, place=0):
    """Part 4 repeats the names of earlier controls. Its own are at place -1."""
    return page.get_by_role("radio", name=option, exact=True).nth(place)


def slider(page, label, place=0):
    return page.locator("marimo-slider", has_text=label).get_by_role("slider").nth(place)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def slide(thumb, value, step=0.1):
    """Move a slider with the arrow keys."""
    presses = round((value - float(thumb.get_attribute("aria-valuenow"))) / step)
    thumb.focus()
    for _ in range(abs(presses)):
        thumb.page.keyboard.press("ArrowRight" if presses > 0 else "ArrowLeft")


def drag_to_left_end(thumb):
    thumb.hover()
    thumb.page.mouse.down()
    thumb.page.mouse.move(0, thumb.bounding_box()["y"], steps=4)
    thumb.page.mouse.up()


def shows(panel, *texts):
    for text in texts:
        expect(panel).to_contain_text(text)


def reads(panel, label, value):
    """Wait for the box with this label to hold exactly this value."""
    expect(panel.locator(".readings > div", has_text=label).locator("dd")).to_have_text(value)


# For each text in the visible pictures under an element: what it says, and its size on screen.
DRAWN = """(root) => {
    const images = [...root.querySelectorAll(".picture img")].filter((image) => image.offsetWidth);
    return images.flatMap((image) => {
        const bytes = Uint8Array.from(atob(image.src.split(",")[1]), (c) => c.charCodeAt(0));
        const svg = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "text/xml");
        const scale = image.offsetWidth / svg.documentElement.viewBox.baseVal.width;
        return [...svg.querySelectorAll("text")].map((text) => ({
            text: text.textContent,
            pixels: scale * parseFloat(text.style.fontSize),
            bold: text.style.fontWeight === "700",
        }));
    });
}"""

# Whatever in the cells, and in the shadow DOM of their controls, scrolls sideways or is cut off.
TOO_WIDE = """() => {
    const within = (root) => [...root.querySelectorAll("*")].flatMap(
        (each) => each.shadowRoot ? [each, ...within(each.shadowRoot)] : [each]);
    const cells = [...document.querySelectorAll(".output-area")];
    const cutOff = cells.flatMap(within)
        .filter((each) => each.getBoundingClientRect().right > innerWidth);
    const scrolling = [...document.querySelectorAll("html, #App, .output-area, .text, pre")]
        .filter((each) => each.scrollWidth > each.clientWidth);
    return [...cutOff, ...scrolling].map((each) => each.outerHTML.slice(0, 200));
}"""


def drawn(panel):
    return {each["text"] for each in panel.evaluate(DRAWN)}


def fits(page, widths=(320,)):
    """Nothing is too wide or too small to read. The narrowest screen is the hardest."""
    for width in widths:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(TOO_WIDE) == [], width
        assert min(each["pixels"] for each in page.locator("#App").evaluate(DRAWN)) >= 11, width


def says_that_it_is_loading(page, address):
    def notice():
        return page.evaluate("getComputedStyle(document.body, '::after').content")

    # Without marimo's scripts the page stays as it is in its first moment.
    page.route("**/*.js", lambda route: route.abort())
    page.goto(address)
    assert "Loading the tour" in notice()
    page.unroute("**/*.js")
    page.reload()
    expect(page.locator("#training")).to_be_visible()
    assert notice() == "none"


def arrow_keys_visit_every_step(page, panel, steps):
    """Go from the first step to the last and back. Each shows its own texts, and fits a phone."""
    radio(page, next(iter(steps))).focus()
    for index, texts in enumerate(steps.values()):
        if index:
            page.keyboard.press("ArrowRight" if index % 2 else "ArrowDown")
        shows(panel, *texts)
        fits(page)
    for texts in list(steps.values())[-2::-1]:
        page.keyboard.press("ArrowLeft")
        shows(panel, texts[0])


def follow_the_network(page):
    panel = page.locator("#network")
    steps = {
        "Input": ["The input is [1, 2]"],
        "Weighted sums": ["The weighted sums are [-1, 1]", "z₁ = 1 × 1 + (-1) × 2 + 0 = -1"],
        "Hidden units": ["give [0, 1]", "h₁ = ReLU(-1) = 0, so this unit is off"],
        "Logits": ["The logits are [0, 2, 0]"],
        "Probabilities": ["Class 1 wins", "p₁ = exp(2) / 9.39 = 0.787"],
    }
    arrow_keys_visit_every_step(page, panel, steps)


def text_and_picture_agree(page):
    panel = page.locator("#network")

    def choose(x1, x2, step):
        slide(slider(page, "Input x₁"), x1)
        slide(slider(page, "Input x₂"), x2)
        radio(page, step).click()

    choose(1.6, 1.2, "Logits")
    shows(panel, "The logits are [1, 1.2, 0]")
    assert {"1", "1.2", "0", "weighted sum"} <= drawn(panel)
    assert not [text for text in drawn(panel) if "e-" in text]

    choose(1.3, 1.1, "Probabilities")
    shows(panel, "Classes 0 and 2 tie")
    bold = [each["text"] for each in panel.evaluate(DRAWN) if each["bold"]]
    assert [text for text in bold if "class" in text] == ["class 0", "class 2"]

    radio(page, "Sigmoid").click()
    choose(-2, -2, "Hidden units")
    shows(panel, "give [0.5, 0.00247]")
    assert {"0.5", "0.00247"} <= drawn(panel)
    assert "off" not in panel.inner_text() + " ".join(drawn(panel))


def compare_the_losses(page):
    panel = page.locator("#loss")
    reads(panel, "MSE", "0.09")
    reads(panel, "cross-entropy", "0.357")
    drag_to_left_end(slider(page, "Probability of the true class"))
    shows(panel, "Confident and wrong", "pull: 0.002", "pull: 0.999")
    reads(panel, "cross-entropy", "6.91")
    assert {"MSE = 0.998", "cross-entropy = 6.91"} <= drawn(panel)

    radio(page, "Three classes").click()
    shows(panel, "The true class leads with 0.787")
    slider(page, "Logit 0").press("End")
    slide(slider(page, "Logit 1"), 4)
    slider(page, "Logit 2").press("Home")
    radio(page, "Class 2").click()
    reads(panel, "cross-entropy", "12.1")
    shows(panel, "Confident and wrong", "gets only 5.41e-6")
    assert "5.41e-6" in drawn(panel)
    fits(page)


def walk_down_the_bowl(page):
    # The cost is 1/4 + 3u²/2 + uv + v², with u = w − 2 and v = b + 1.
    panel = page.locator("#bowl")
    reads(panel, "gradient", "[-12, 1]")
    button(page, "Take one step").click()
    shows(panel, "Step 1: [w, b] = [-1.8, 1.9]")
    reads(panel, "cost", "19.3")
    button(page, "Take one step").click(click_count=12, delay=10)
    shows(panel, "Step 13:")
    button(page, "Walk downhill").click()
    shows(panel, "At the minimum", "[2.00, -0.999]")
    reads(panel, "cost", "0.25")
    button(page, "Back to the start").click()
    shows(panel, "Step 0: [w, b] = [-3, 2]")


def walk_off_the_map(page):
    panel = page.locator("#bowl")
    button(page, "Take one step").click()
    shows(panel, "Step 1:")
    slider(page, "Learning rate").press("End")
    shows(panel, "Step 0:")
    button(page, "Take one step").click()
    shows(panel, "Step 1: [w, b] = [4.2, 1.4]", "The walk left the map")
    button(page, "Walk downhill").click()
    shows(panel, "The walk left the map for good", "stopped here")
    fits(page)


def send_the_gradient_backward(page):
    steps = {
        "Loss": ["the loss is 2.14", "L = −log(0.117) = 2.14"],
        "Logits": ["The logits get [-0.883, 0.867, 0.0159]", "∂L/∂logit₀ = 0.117 − 1 = -0.883"],
        "Last weights": ["The last weights", "∂L/∂v₁₂ = 0.867 × 1.5 = 1.3"],
        "Hidden units": [
            "The hidden units get [-2.65, 2.58]",
            "∂L/∂h₁ = (-0.883) × 2 + 0.867 × (-1) + 0.0159 × (-1) = -2.65",
        ],
        "Weighted sums": ["The weighted sums get", "∂L/∂z₂ = 2.58 × 1 = 2.58"],
        "First weights": ["The first weights", "∂L/∂w₁₁ = (-2.65) × 2 = -5.3"],
    }
    arrow_keys_visit_every_step(page, page.locator("#backward"), steps)


def nudge_a_weight(page):
    panel = page.locator("#nudge")
    shows(panel, "Nudge w₁₁ from 1 to 2", "They differ")
    page.get_by_role("combobox").select_option("b₂")
    radio(page, "0.001").click()
    shows(panel, "Nudge b₂ from -2 to -1.999", "They agree")
    reads(panel, "gradient", "2.58")
    reads(panel, "measured slope", "2.59")
    fits(page)


def train_the_network(page):
    panel = page.locator("#training")
    reads(panel, "loss", "2.14")
    button(page, "Update the weights").click()
    shows(panel, "After 1 step", "b₂ = -2 − 0.02 × 2.58 = -2.05", "The loss fell by 1.59")
    button(page, "Update the weights").click(click_count=9, delay=10)
    shows(panel, "After 10 steps")
    fits(page)
    button(page, "Reset the weights").click()
    shows(panel, "Before any step")

    button(page, "Update the weights").click()
    shows(panel, "After 1 step")
    radio(page, "Class 2", -1).click()
    shows(panel, "Before any step")
    reads(panel, "loss", "4.14")


def a_long_formula_wraps(page):
    # So small a slope takes many digits of the loss.
    slider(page, "Input x₁", -1).press("End")
    slider(page, "Input x₂", -1).press("Home")
    page.get_by_role("combobox").select_option("c₁")
    reads(page.locator("#nudge"), "gradient", "5.6e-9")
    fits(page)


def test_a_reader_can_take_the_whole_tour(tmp_path):
    # One test, so that parallel workers do not each start a server and a browser.
    with served(tmp_path) as address, opened(address) as page:
        says_that_it_is_loading(page, address)
        follow_the_network(page)
        text_and_picture_agree(page)
        compare_the_losses(page)
        walk_down_the_bowl(page)
        walk_off_the_map(page)
        send_the_gradient_backward(page)
        nudge_a_weight(page)
        train_the_network(page)
        a_long_formula_wraps(page)
        fits(page, (375, 430, 768, 1280))
