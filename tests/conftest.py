import os

# Tests run two at a time; threads inside each would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Pipecat may import onnxruntime before unhiss does.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No deadline, because a first call compiles.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


_SHARED = Path(os.environ.get("UNHISS_AUDIO", Path(__file__).parents[2] / "shared" / "audio"))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _refuse_skip((yield))


def _refuse_skip(report):
    """.ci/run installs every tool, so there a skip is a fault, unless the recordings are simply absent."""
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and os.environ.get("UNHISS_NO_SKIPS") and "UNHISS_AUDIO" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"must not be skipped: {report.longrepr[2]}"
    return report


# The model card lists these. Each must fail, so that better weights cannot leave this list out of date.
_FAULTS_OF_THE_WEIGHTS = {
    "test_the_voice_keeps_its_level[shriek-hiss-neural]",
    "test_the_voice_keeps_its_level[held_vowel_from_the_start-rumble-neural-offline]",
    "test_loud_speech_survives_gusts_of_wind[neural]",
    "test_the_top_band_is_cleaned_in_step_and_sibilants_survive[44100-neural]",
}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in _FAULTS_OF_THE_WEIGHTS:
            item.add_marker(pytest.mark.xfail(reason="a known failure of the shipped weights", strict=True))


@pytest.fixture(scope="session")
def shared_audio():
    """The folder of third-party recordings, with eval/ and train/. It is not part of the repository."""
    if not _SHARED.is_dir():
        pytest.skip("needs the third-party recordings: set UNHISS_AUDIO to their folder")
    return _SHARED
