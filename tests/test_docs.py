"""Every Python example in the manual and the docstrings runs, and every link leads somewhere."""

import doctest
import importlib
import re
import shlex
import sys
import types
from pathlib import Path

import click
import numpy as np
import pytest
import soundfile

import unhiss
from tests.signals import RATE, speech, with_noise
from unhiss.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WITH_EXAMPLES = [
    path for path in sorted(ROOT.glob("src/**/*.py")) if ">>> " in path.read_text(encoding="utf-8")
]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean = speech(3, lead_s=0.3)
    audio = with_noise(clean, 10)
    soundfile.write("clean.wav", clean, RATE)
    soundfile.write("noisy.wav", audio, RATE)
    module = types.ModuleType("example")
    vars(module).update(np=np, unhiss=unhiss, audio=audio, clean=clean, rate=RATE)
    monkeypatch.setitem(sys.modules, "example", module)
    for code in blocks(page, "python"):
        for needed in re.findall(
            r"^(?:import|from) (torch|datasets|pipecat|livekit|distributed)", code, re.MULTILINE
        ):
            pytest.importorskip(needed)
        exec(compile(code, str(page), "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_use_real_options_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()
    code = "\n".join(blocks(page, r"\w*")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|\| |run )unhiss ([^|\n>]+)", code, re.MULTILINE):
        words, command = shlex.split(line, comments=True), cli
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(None, words.pop(0))
            assert command, line
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, line


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_docstring_examples_hold(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    result = doctest.testmod(importlib.import_module(name), extraglobs={"np": np, "unhiss": unhiss})
    assert result.attempted and not result.failed
