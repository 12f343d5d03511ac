import dataclasses
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

import unhiss
from tests.batch.helpers import contents, make_clips
from tests.signals import RATE, white
from unhiss import InputError
from unhiss.batch import FailedFiles, pool, recipe, work
from unhiss.batch import run as running
from unhiss.batch.drafts import Drafts
from unhiss.batch.record import RECORD_NAME
from unhiss.neural.model import read_model, shipped

pytestmark = pytest.mark.filterwarnings("ignore::unhiss.batch.FailedFiles")
NAMES = ["a.wav", "sub/b.flac"]
RECORD = Path("out", RECORD_NAME)


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_clips(Path("calls"), NAMES)


def run(sources="calls", output="out", method="statistical", jobs=1, **options):
    return unhiss.enhance_files(sources, output, method, jobs=jobs, **options)


def counts(summary):
    return len(summary.done), len(summary.skipped), len(summary.failed)


def rewrite_in_secret(path):
    """Other samples, with the size and the time of writing as they were."""
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-200] + bytes(200))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_tree_is_mirrored_past_a_bad_file(calls, jobs):
    odd = os.fsdecode(b"sub/caf\xe9\n[red].wav")
    make_clips(calls, [odd])
    (calls / "notes.txt").write_text("not audio")
    (calls / "bad.wav").write_text("not audio either")
    ticks = []
    with pytest.warns(FailedFiles, match="1 failed; the first: calls/bad.wav: is not audio"):
        summary = run(jobs=jobs, progress=lambda done, total: ticks.append(done / total))
    made = contents(Path("out"))
    assert sorted(made) == [*NAMES, odd]
    for name in made:
        unhiss.enhance_file(calls / name, alone := Path("alone" + name[-5:]), "statistical", overwrite=True)
        assert made[name] == alone.read_bytes()
    assert ticks == sorted(ticks) and ticks[-1] == 1
    assert [outcome.seconds for outcome in summary.done] == [0.3] * 3
    assert counts(run(jobs=jobs)) == (0, 3, 1)
    lines = [json.loads(line) for line in summary.record.read_text().splitlines()]
    assert sorted((line["output"], line["status"], line["format"]) for line in lines) == sorted(
        [("bad.wav", "failed", 2), *((name, "done", 2) for name in made)]
    )


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_run_does_only_what_is_missing(calls, overwrite):
    run()
    Path("out/a.wav").unlink()
    make_clips(calls, ["new.wav"])
    summary = run(overwrite=overwrite)
    assert [outcome.source.name for outcome in summary.done] == ["a.wav", "new.wav"]
    assert counts(summary) == (2, 1, 0)


def test_copies_of_both_folders_are_still_done(calls):
    run()
    for folder in ("calls", "out"):
        shutil.copytree(folder, f"copy/{folder}", copy_function=shutil.copyfile)
    assert counts(run("copy/calls", "copy/out", jobs=2)) == (0, 2, 0)


def assert_stale(cause, stale=2, **options):
    """Not taken for done, and not replaced either until --overwrite says so."""
    before = contents(Path("out"))
    summary = run(**options)
    assert counts(summary) == (0, 2 - stale, stale)
    assert all(cause in outcome.error and "--overwrite" in outcome.error for outcome in summary.failed)
    assert contents(Path("out")) == before
    assert counts(run(**options, overwrite=True)) == (stale, 2 - stale, 0)
    assert counts(run(**options)) == (0, 2, 0)
    run(output="fresh", **options)
    assert contents(Path("out")) == contents(Path("fresh"))


@pytest.mark.parametrize(
    "options",
    [
        {"method": unhiss.Spectral()},
        {"max_attenuation_db": 6},
        {"noise.smoothing_s": 0.5},
        {"residual": True},
        {"noise_from": (0, 0.2)},
        {"independent_channels": True},
        {"latency_ms": 16},
    ],
    ids=lambda options: next(iter(options)),
)
def test_other_settings(options):
    run()
    assert_stale("other settings", **options)


def test_the_same_settings_said_differently_are_done():
    run(max_attenuation_db=12, noise_from="0:0.2", method=None)
    assert counts(run(max_attenuation_db=12.0, noise_from=(0, 0.2))) == (0, 2, 0)


def test_another_noise_sample_under_the_same_name():
    soundfile.write("noise.wav", white(RATE, 0.01), RATE)
    run(noise="noise.wav")
    soundfile.write("noise.wav", white(RATE, 0.02), RATE)
    assert_stale("other settings", noise="noise.wav")


def test_a_users_model_counts_by_content():
    shutil.copy(shipped(two_way=False), "mine.onnx")
    run(method="neural", model="mine.onnx")
    Path("mine.onnx").rename("moved.onnx")
    assert counts(run(method="neural", model=Path("moved.onnx"))) == (0, 2, 0)
    model = read_model("moved.onnx")
    Path("moved.onnx").write_bytes(dataclasses.replace(model, graph=model.graph + b"2\x03new").to_bytes())
    assert_stale("another model", method="neural", model="moved.onnx")


def test_a_model_that_changes_during_the_run_is_not_used():
    shutil.copy(shipped(two_way=False), "mine.onnx")
    summary = run(
        method="neural", model="mine.onnx", progress=lambda *_: Path("mine.onnx").write_bytes(b"new")
    )
    assert counts(summary) == (1, 0, 1)
    assert "the model has changed" in summary.failed[0].error


def test_a_users_gain_function_counts_by_what_it_does():
    margin = 1
    method = unhiss.Spectral(gain=lambda xi, gamma: xi / (xi + margin))
    assert counts(run(method=method, jobs=2 if sys.platform == "linux" else 1)) == (2, 0, 0)
    margin = 2
    assert_stale("other settings", method=method)


@pytest.mark.parametrize("changed", ["neural/weights/neural.onnx", "driver.py"])
def test_finished_stays_finished_after_an_upgrade(monkeypatch, changed):
    (part := Path("package", changed)).parent.mkdir(parents=True)
    monkeypatch.setattr(unhiss, "__file__", "package/__init__.py")
    monkeypatch.setattr(recipe, "build_digest", recipe.build_digest.__wrapped__)
    part.write_text("old")
    run()
    part.write_text("new")
    assert str(run()).endswith("2 already done (2 by another version), 0 failed")
    assert counts(run(overwrite=True)) == (2, 0, 0)
    assert str(run(overwrite=True)).endswith("2 already done, 0 failed")


def test_a_worker_with_another_build_does_nothing(monkeypatch):
    with ThreadPoolExecutor(
        1, initializer=lambda: monkeypatch.setattr(recipe, "build_digest", str)
    ) as executor:
        summary = run(executor=executor)
    assert counts(summary) == (0, 0, 2) and not contents(Path("out"))
    assert "another build" in summary.failed[0].error


def test_a_changed_input(calls):
    run()
    rewrite_in_secret(calls / "a.wav")
    assert_stale("before calls/a.wav changed", stale=1)


def test_an_input_that_is_still_growing(calls, monkeypatch):
    enhance = work.Job.run

    def enhance_while_recording(*arguments, **options):
        result = enhance(*arguments, **options)
        make_clips(calls, ["a.wav"], seconds=0.4)
        return result

    monkeypatch.setattr(work.Job, "run", enhance_while_recording)
    assert "changed while it was read" in run().failed[0].error
    assert list(contents(Path("out"))) == NAMES[1:]


def test_an_edited_output():
    run()
    os.truncate("out/a.wav", 1000)
    assert_stale("has changed since", stale=1)


def test_files_that_no_record_knows():
    make_clips(Path("out"), NAMES, first_seed=5)
    assert_stale("already exists")


def test_a_file_that_appears_during_the_run_is_kept():
    summary = run(progress=lambda *_: Path("out/sub/b.flac").write_text("mine"))
    assert counts(summary) == (1, 0, 1)
    assert Path("out/sub/b.flac").read_text() == "mine"


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: text + text[:40],
        lambda text: b'\n[1]\n"x"\n{"format": 1, "output": []}\n\xff\0\0\n' + text,
    ],
    ids=["bom-crlf", "no-newline", "torn", "rubbish"],
)
def test_a_mangled_record(calls, edit):
    run()
    RECORD.write_bytes(edit(RECORD.read_bytes()))
    make_clips(calls, ["new.wav"])
    assert counts(run()) == (1, 2, 0)
    assert counts(run()) == (0, 3, 0)


def test_a_line_of_a_later_format_costs_only_its_own_file():
    run()
    RECORD.write_text(RECORD.read_text().replace('"format": 2', '"format": 7', 1))
    assert_stale("already exists", stale=1)


def test_a_folder_that_format_1_recorded_stays_finished():
    shutil.copytree(Path(__file__).parent / "format-1", "old")
    assert counts(unhiss.enhance_files("old/calls", "old/out", "statistical", max_attenuation_db=12)) == (
        0,
        1,
        0,
    )
    with pytest.warns(unhiss.FailedFiles, match="other settings"):
        unhiss.enhance_files("old/calls", "old/out", "wiener")


class MilderLows(unhiss.gains.GainRule):
    boundary_hz: float = 1000.0

    def layers(self, grid):
        return [unhiss.gains.Wiener(power=0.5), unhiss.gains.Wiener()]

    def steer(self, grid):
        def stage(estimate):
            estimate.extra = np.tile(
                np.float32(grid.frequencies >= self.boundary_hz), (len(estimate.gamma), 1)
            )

        return stage


def test_a_users_rule_counts_by_its_fields():
    assert counts(run(method=unhiss.Spectral(gain=MilderLows()))) == (2, 0, 0)
    assert_stale("other settings", method=unhiss.Spectral(gain=MilderLows(boundary_hz=700)))


def test_a_run_spares_the_live_drafts_of_one_in_a_subfolder(calls):
    others = []

    def start_another(*_):
        others.append(others or unhiss.enhance_files(calls, "out", "statistical", jobs=1))

    make_clips(Path("more"), ["x.wav", "y.wav"])
    assert counts(unhiss.enhance_files("more", "out/sub", "statistical", jobs=1, progress=start_another)) == (
        2,
        0,
        0,
    )
    assert counts(others[0]) == (2, 0, 0)


def test_a_dead_runs_drafts_go_also_without_an_output_folder(calls):
    (dead := calls / ".unhiss-partial-run0123456789ab").mkdir()
    dead.with_name(f"{dead.name}.lock").touch()
    unhiss.enhance_files([calls / "a.wav"], None, "statistical")
    assert not list(calls.glob(".*"))


def test_the_record_and_the_summary_tell_what_was_heard_and_passed_over(calls):
    make_clips(calls, ["long.wav"], seconds=4)
    soundfile.write(calls / "hiss.wav", white(4 * RATE, 0.01), RATE)
    for name in "a.txt", "b.txt", "code.ts":
        (calls / name).write_text("words")
    summary = run()
    line = next(
        each for each in map(json.loads, RECORD.read_text().splitlines()) if each["output"] == "long.wav"
    )
    assert line["speech_share"] > 0.7 and abs(line["snr_db"] - 5) < 3 and 0.5 < line["removed_db"] < 3
    assert [each.source.name for each in summary.without_speech] == ["hiss.wav"]
    assert summary.passed_over[".txt"] >= 2 and summary.passed_over[".ts"] == 1


def test_where_workers_are_spawned_a_lambda_reaches_them(monkeypatch):
    monkeypatch.setattr(pool, "sys", types.SimpleNamespace(platform="darwin"))
    assert counts(run(method=unhiss.Spectral(gain=lambda xi, gamma: xi / (xi + 1)), jobs=2)) == (2, 0, 0)


def _run_two_jobs():
    return counts(run(jobs=2))


def test_inside_another_pools_worker():
    with multiprocessing.get_context("fork").Pool(1) as others:
        assert others.apply(_run_two_jobs) == (2, 0, 0)


def test_on_windows_a_secret_rewrite_is_found_by_content(calls, monkeypatch):
    monkeypatch.setattr(recipe, "sys", types.SimpleNamespace(platform="win32"))
    for module in work, running:
        monkeypatch.setattr(module, "stamp", lambda status: (status.st_size, status.st_mtime_ns, 0))
    run()
    rewrite_in_secret(calls / "a.wav")
    assert_stale("before calls/a.wav changed", stale=1)


def die_at_step(step, **options):
    """Run in a child, killed just before its `step`th act on the output. False if it finished first."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    try:
        steps = itertools.count()

        def watch(event, args):
            if event.startswith(("open", "os.")) and "out" in str(args[:1]) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        run(**options)
    finally:
        os._exit(0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize("overwrite", [False, True])
def test_killed_at_every_step_a_second_run_finishes(calls, overwrite):
    shutil.rmtree(calls / "sub")
    run(output="new")
    run(output="old", max_attenuation_db=3)
    new, old = contents(Path("new")), contents(Path("old")) if overwrite else {}
    for step in itertools.count():
        shutil.rmtree("out", ignore_errors=True)
        if overwrite:
            shutil.copytree("old", "out")
        if not die_at_step(step, overwrite=overwrite):
            break
        assert contents(Path("out"), hidden=False) in (old, new)
        assert not run(overwrite=overwrite).failed
        assert contents(Path("out")) == new
    assert step > 8


def test_the_drafts_of_a_run_in_progress_are_left_alone():
    with Drafts(Path("out")) as drafts:
        Path("out").mkdir()
        draft = drafts.beside(Path("out/sub"))
        assert counts(run()) == (2, 0, 0) and draft.exists()
    draft.mkdir()  # as a killed run leaves it
    (single := Path("out/.unhiss-partial-0123456789ab-talk.wav")).touch()
    run()
    assert single.exists() and not draft.exists()


def test_an_output_folder_inside_the_input_is_not_read_back(calls):
    Path("link").symlink_to(calls)
    run(output="link/out")
    assert counts(run(output="calls/out")) == (0, 2, 0)


def test_default_places(calls, monkeypatch):
    assert counts(run([calls / name for name in NAMES], None)) == (2, 0, 0)
    assert sorted(contents(calls)) == ["a.clean.wav", "a.wav", "sub/b.clean.flac", "sub/b.flac"]
    monkeypatch.chdir(calls / "sub")
    assert run(".", None, residual=True).record == Path.cwd().with_name("sub.residual") / RECORD_NAME


def test_several_inputs_keep_their_names(calls):
    make_clips(Path("more"), ["a.wav"])
    summary = run([calls, "more", "more/", calls / "gone.wav"])
    assert sorted(contents(Path("out"))) == ["calls/a.wav", "calls/sub/b.flac", "more/a.wav"]
    assert [outcome.error for outcome in summary.failed] == [
        "calls/gone.wav: cannot read: no such file or directory"
    ]


def test_formats_that_are_only_read_get_a_wav_of_their_own(calls):
    for name in ("a.sph", "c.sph"):
        soundfile.write(calls / name, white(4000, 0.1), RATE, format="NIST")
    assert not run().failed
    assert sorted(contents(Path("out"))) == ["a.sph.wav", "a.wav", "c.wav", "sub/b.flac"]


def test_raw_files_are_found_only_with_raw(calls):
    (calls / "c.raw").write_bytes(bytes(640))
    assert counts(run(output="without")) == (2, 0, 0)
    assert counts(run(raw=RATE)) == (3, 0, 0)


def test_two_names_for_one_output_are_caught(calls):
    make_clips(calls, ["sub/a.wav"], first_seed=9)
    Path("out").mkdir()
    Path("out/sub").symlink_to(".")
    for _ in range(2):
        assert [outcome.source for outcome in run(overwrite=True).failed] == [calls / "sub/a.wav"]


@pytest.mark.parametrize("kind", ["link", "noise"])
def test_an_input_is_never_overwritten(calls, kind):
    victim = make_clips(calls, ["a.clean.wav"]) / "a.clean.wav"
    before = victim.read_bytes()
    if kind == "link":
        Path("out").mkdir()
        Path("out/a.wav").symlink_to(victim.absolute())
    sources = [calls / "a.wav", calls / "sub/b.flac" if kind == "noise" else victim]
    summary = run(
        sources, "out" if kind == "link" else None, overwrite=True, noise=victim if kind == "noise" else None
    )
    assert counts(summary) == (1, 0, 1) and "never overwritten" in summary.failed[0].error
    assert victim.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"sources": ["calls/a.wav", "more/a.wav"]},
            "calls/a.wav and more/a.wav would both become out/a.wav",
        ),
        ({"output": "calls/sub/..", "overwrite": True}, "never overwritten"),
        ({"output": "out.wav"}, "need a folder"),
        ({"output": "-"}, "a pipe goes with one input"),
        ({"sources": "empty"}, "empty: holds no audio"),
        ({"sources": "gone"}, "gone: cannot read: no such file"),
        ({"sources": []}, "is empty"),
        ({"sources": ["calls", "more"], "output": None}, "give -o"),
        ({"method": "neural", "noise_from": "0:0.2"}, "cannot use a noise sample"),
        ({"smoothness": 1}, "no setting 'smoothness'"),
        ({"jobs": 0}, "jobs must be"),
    ],
)
def test_a_wrong_call_is_refused_with_nothing_written(arguments, message):
    make_clips(Path("more"), ["a.wav"])
    Path("empty").mkdir()
    before = sorted(Path().rglob("*"))
    with pytest.raises(InputError, match=message):
        run(**arguments)
    assert sorted(Path().rglob("*")) == before
