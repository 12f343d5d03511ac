import base64
import html
import http.server
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

import unhiss
from tests.batch.helpers import started
from tests.signals import RATE, level_db, snr_db, speech, white, with_noise
from unhiss import InputError
from unhiss.cli import cli
from unhiss.evaluation.report.comparison import Setup, compare

NAME = "-<img src=x onerror=alert(1)>\"'&amp;<!--<script>$(x) {{y}}.wav"
CLEAN = speech(4, lead_s=1) / 2
NOISY = with_noise(CLEAN, 10)

# Records what the page sends to the loudspeaker, and from where.
SPY = """
window.started = [];
const begin = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, offset) {
  const samples = this.buffer.getChannelData(0);
  const power = samples.reduce((sum, each) => sum + each * each, 0) / samples.length;
  started.push({ when, offset, seconds: this.buffer.duration, level: 10 * Math.log10(power) });
  return begin.call(this, when, offset);
};
"""


def run(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def tracks(text):
    return [
        soundfile.read(io.BytesIO(base64.b64decode(each)))[0]
        for each in re.findall('flac;base64,([^"]+)', text)
    ]


@pytest.fixture
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write(NAME, NOISY, RATE, "FLOAT")
    soundfile.write("talk.wav", NOISY, RATE, "FLOAT")
    soundfile.write("clean.wav", CLEAN, RATE, "FLOAT")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    soundfile.write(folder / NAME, NOISY, RATE, "FLOAT")
    soundfile.write(folder / "clean.wav", CLEAN, RATE, "FLOAT")
    run("compare", folder / NAME, "--clean", folder / "clean.wav", "-o", folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, report):
    """The report, offline. No test may see it raise, open a dialog or ask for another file."""
    page, surprises = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("dialog", lambda dialog: (surprises.append(dialog), dialog.dismiss()))
    page.on(
        "request",
        lambda request: request.url.startswith(("data:", report.as_uri())) or surprises.append(request),
    )
    page.add_init_script(SPY)
    page.goto(report.as_uri())
    yield page
    page.close()
    assert not surprises


def test_the_page_shows_a_name_full_of_markup_as_text(page):
    assert page.locator("h1").text_content() == NAME
    assert page.title().startswith(NAME)
    assert Path(shlex.split(page.locator("code").first.text_content())[2]).name == NAME
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1200] * 10
    assert f"{unhiss.metrics.pesq(CLEAN, NOISY, RATE):.2f}" == page.locator("tbody td").first.text_content()
    for width in 1400, 800, 360:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_keyboard_switches_tracks_without_losing_the_position(page):
    page.keyboard.press("ArrowRight")
    steps = [
        ("Space", "neural-offline"),
        ("0", "Input"),
        ("r", "Clean reference"),
        ("ArrowDown", "Removed by neural-offline"),
        ("4", "statistical"),
    ]
    for count, (key, name) in enumerate(steps, 1):
        page.keyboard.press(key)
        expect(page.locator("#now")).to_have_text(name)
        page.wait_for_function(f"started.length == {count}")
    begun = page.evaluate("started")
    for each in begun:
        assert each["seconds"] == pytest.approx(4, abs=1e-3)
        assert each["offset"] == pytest.approx((1 + each["when"] - begun[0]["when"]) % 4, abs=0.03)
    _, noisy, clean, removed, _ = (each["level"] for each in begun)
    assert clean - noisy == pytest.approx(level_db(CLEAN) - level_db(NOISY), abs=0.2)
    assert removed - noisy == pytest.approx(-snr_db(NOISY, unhiss.enhance(NOISY, RATE)), abs=0.5)

    page.wait_for_function("document.getElementById('position').value != 1")
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_attribute("aria-label", "Play")
    page.keyboard.press("Home")
    expect(page.locator("#clock")).to_have_text("0:00.0 / 0:04.0")


def test_a_click_switches_and_a_second_one_seeks(page):
    view = page.locator(".view").nth(3)
    place = {"x": 0.75 * view.bounding_box()["width"], "y": 100}
    for count in 1, 2:
        view.click(position=place)
        page.wait_for_function(f"started.length == {count}")
    assert page.evaluate("started.map(each => each.offset)") == pytest.approx([0, 3], abs=0.02)
    expect(page.locator("#now")).to_have_text("Removed by neural-offline")


def test_a_heading_selects_and_the_times_seek(page):
    page.locator(".card h2").nth(4).click()
    expect(page.locator("#now")).to_have_text("statistical")
    page.wait_for_function("started.length == 1")
    times = page.locator(".times").first
    times.click(position={"x": 0.5 * times.bounding_box()["width"], "y": 8})
    expect(page.locator("#now")).to_have_text("Input")
    page.wait_for_function("Math.abs(started.at(-1).offset - 2) < 0.05")


def test_on_a_phone_names_stay_whole_and_the_input_is_one_tap_away(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator(".removed .view").nth(1).click()
    assert page.evaluate("(now => now.scrollWidth <= now.clientWidth)(document.getElementById('now'))")
    for name in "Input", "Removed by neural-offline, max 12 dB":
        page.locator("#input").click()
        expect(page.locator("#now")).to_have_text(name)
    page.locator("summary").click()
    page.evaluate("document.querySelector('details .scroll').scrollLeft = 500")
    assert page.locator("details tbody th").first.bounding_box()["x"] > 0


def test_every_score_is_explained_and_the_reference_named(page):
    assert page.locator(".meanings li").count() == len(unhiss.metrics.METRICS)
    assert page.locator(".meanings li:visible").count() == 3
    assert "clean.wav" in page.locator(".scores h2").text_content()
    assert "from input" in page.locator("dd").nth(3).text_content()


def test_blind_mode_shuffles_and_hides_until_the_vote(page):
    orders = set()
    for _ in range(6):
        page.locator("#blind").click()
        assert not re.search("neural|statistical|PESQ", page.locator("body").inner_text())
        titles = page.evaluate("[...document.querySelectorAll('.card')].map(card => card.dataset.title)")
        orders.add(tuple(titles))
        page.keyboard.press("2")
        expect(page.locator("#now")).to_have_text("Row 2")
        page.locator(".vote").nth(1).click()
        expect(page.locator("#verdict")).to_contain_text(f"You chose row 2: {titles[2]}.")
    assert len(orders) > 1


# Playwright drives only its own build of Firefox, so there the page drives itself.
SELF_TEST = """
const errors = [], names = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("load", async () => {
  for (const [count, key] of [" ", "0", "r", "ArrowDown", "4"].entries()) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    for (let i = 0; i < 500 && started.length <= count; i++) await new Promise((go) => setTimeout(go, 20));
    names.push(document.getElementById("now").textContent);
  }
  const widths = [...document.images].map((image) => image.naturalWidth);
  fetch("/", { method: "POST", body: JSON.stringify({ errors, names, started, widths }) });
});
"""


def test_firefox_plays_and_switches_too(report, tmp_path):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    text, seen, done = (
        report.read_text("utf-8").replace("<head>", f"<head><script>{SPY}{SELF_TEST}</script>"),
        {},
        threading.Event(),
    )

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

        def do_POST(self):
            seen.update(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            done.set()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        words = [firefox, "--headless", "--profile", tmp_path, f"http://127.0.0.1:{server.server_port}/"]
        with started(words, stderr=subprocess.DEVNULL):
            assert done.wait(120)
        server.shutdown()
    assert seen["names"] == [
        "neural-offline",
        "Input",
        "Clean reference",
        "Removed by neural-offline",
        "statistical",
    ]
    assert not seen["errors"] and seen["widths"] == [1200] * 10
    _, noisy, clean, _, _ = (each["level"] for each in seen["started"])
    assert clean - noisy == pytest.approx(level_db(CLEAN) - level_db(NOISY), abs=0.2)


@pytest.mark.usefixtures("_files")
def test_a_bang_that_is_removed_is_not_counted_as_lost_voice():
    bangs = white(len(NOISY), seed=3) * np.exp(-(np.arange(len(NOISY)) % 9000) / 300)
    soundfile.write("bangs.wav", with_noise(CLEAN, 25) + bangs, RATE, "FLOAT")
    (row,) = compare(Path("bangs.wav"), [Setup()]).rows
    assert abs(row.speech_change_db) < 1 and row.scores["dnsmos_bak"] > 3


def test_different_options_never_share_an_output():
    setups = [
        Setup("lsa"),
        Setup("lsa", 6),
        Setup("lsa", settings={"snr.memory": "0.9"}),
        Setup("lsa", others={"level": True}),
    ]
    assert len({shlex.split(each.command(Path("a.wav")))[-1] for each in setups}) == 4


@pytest.mark.usefixtures("_files")
def test_each_command_makes_its_row():
    options = "-m statistical -m statistical+statistical --max-attenuation 7.5 --set latency_ms=16 -o a.html"
    run("compare", f"./{NAME}", *options.split())
    text = Path("a.html").read_text("utf-8")
    noisy, *rows = tracks(text)
    commands = [shlex.split(html.unescape(each)) for each in re.findall("<code>(.*?)</code>", text)]
    assert len(commands) == 2
    for words, row in zip(commands, rows, strict=True):
        run(*words[1:])
        assert snr_db(soundfile.read(words[-1])[0] * noisy.std() / NOISY.std(), row) > 60


@pytest.mark.usefixtures("_files")
def test_without_a_reference_the_noise_removed_is_estimated():
    (row,) = compare(Path("talk.wav"), [Setup("statistical", 9)]).rows
    assert row.pause_drop_db == pytest.approx(9, abs=0.5)
    assert row.speech_change_db == pytest.approx(0, abs=0.5)


@pytest.mark.usefixtures("_files")
def test_a_long_file_is_compared_on_an_excerpt():
    long = speech(130, 8000) + white(130 * 8000, 0.02)
    soundfile.write("long.wav", long, 8000, "FLOAT")
    assert "0:00 to 0:30" in run("compare", "long.wav", "-m", "statistical").stderr
    run("compare", "long.wav", "-m", "statistical", "--from", "1:02", "--to", "64.5", "--overwrite")
    noisy, result = tracks(Path("long.html").read_text("utf-8"))
    part = slice(62 * 8000, int(64.5 * 8000))
    whole = unhiss.enhance(long, 8000, "statistical")
    assert snr_db(whole[part] * noisy.std() / long[part].std(), result) > 25
    with pytest.raises(InputError, match="120 s at most"):
        run("compare", "long.wav", "--to", "1e9", "--overwrite")


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    "samples", [np.zeros(RATE), np.tile(NOISY[-1600:, None], 10)], ids=["silence", "10 channels"]
)
def test_odd_recordings_get_a_page(samples):
    soundfile.write("odd.wav", samples, RATE)
    run("compare", "odd.wav", "-m", "statistical")
    assert [len(each) for each in tracks(Path("odd.html").read_text("utf-8"))] == [len(samples)] * 2


@pytest.mark.usefixtures("_files")
def test_no_extra_is_needed(monkeypatch):
    for package in "pesq", "pystoi", "matplotlib":
        monkeypatch.setitem(sys.modules, package, None)
    run("compare", "talk.wav", "--clean", "clean.wav", "-m", "statistical")
    text = Path("talk.html").read_text("utf-8")
    assert "<dt>SI-SDR</dt>" in text
    assert ".[score]" in text


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o talk.wav --overwrite", "is an input"),
        ("-o clean.wav --overwrite", "must end in .html"),
        ("-o old.html", "already exists"),
        ("-m statisticl", "did you mean statistical"),
        ("--from 9", "less than 0.1 s"),
        ("--from 3 --to 2", "forwards"),
        ("--clean late.wav", "shifted in time"),
    ],
)
def test_a_refusal_changes_no_file(options, message):
    Path("old.html").write_text("mine")
    soundfile.write("late.wav", np.roll(CLEAN, 100), RATE)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=message):
        run("compare", "talk.wav", *options.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_speed_leaves_out_what_only_a_first_run_costs(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "in.wav", NOISY, RATE)
    clock, seen = [0.0], set()

    def compiling_once_for_each_length(plan, samples, rate):
        clock[0] += 0.01 if len(samples) in seen else 5
        seen.add(len(samples))
        return samples

    monkeypatch.setattr("unhiss.evaluation.report.comparison.run_plan", compiling_once_for_each_length)
    monkeypatch.setattr("time.process_time", lambda: clock[0])
    assert compare(tmp_path / "in.wav", [Setup("lsa")]).rows[0].speed == pytest.approx(400)
