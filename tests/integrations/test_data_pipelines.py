"""The recipes of docs/guide/folders.md, run as the scripts that they are."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import unhiss
from tests.batch.helpers import make_clips

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "folders.md"
NAMES = [f"{number}.wav" for number in range(4)]
# A parent that has run the network already is what makes forking hard.
USED_BEFORE = 'import unhiss\nif __name__ == "__main__": unhiss.enhance([0.1] * 9000, 16000)\n'


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    make_clips(Path("calls"), NAMES)


def run_recipe(package, before=""):
    recipes = re.findall(r"^```py\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    Path("recipe.py").write_text(before + next(code for code in recipes if f"from {package}" in code))
    subprocess.run([sys.executable, "recipe.py"], check=True, timeout=300)


def expected(**options):
    return [unhiss.enhance(*soundfile.read(f"calls/{name}", dtype="float32"), **options) for name in NAMES]


def test_datasets_map_in_two_processes_with_a_cache_that_holds():
    datasets = pytest.importorskip("datasets", reason="needs the datasets package")
    run_recipe("datasets", USED_BEFORE)
    shards = sorted(Path("index").glob("cache-*.arrow"))
    rows = [row for shard in shards for row in datasets.Dataset.from_file(str(shard))["samples"]]
    assert len(shards) == 2
    np.testing.assert_allclose(rows, expected(max_attenuation_db=20), atol=1e-6)
    Path("calls").rename("gone")  # so the second run can only succeed from the cache
    run_recipe("datasets")


def test_a_torch_data_loader_forked_and_spawned():
    torch = pytest.importorskip("torch", reason='needs torch: the "train" extra')
    run_recipe("torch", USED_BEFORE)
    for start in ("fork", "spawn"):
        np.testing.assert_allclose(
            torch.stack(torch.load(f"{start}.pt", weights_only=True)), expected(), atol=1e-6
        )
