from pathlib import Path
from typing import Literal

import pytest

import unhiss
from unhiss.engine import catalogue
from unhiss.engine.options import Options
from unhiss.engine.plan import make_plan as resolve
from unhiss.settings import Settings, dashed_name, fields_of, setting


def make_plan(method=None, live=False, **options):
    return resolve(Options.of(method, **options), live=live)


class Example(Settings):
    order: int = setting(2, "an order", 1, 9)
    seconds: float | None = setting(None, "a time", 0)
    form: Literal["soft", "hard"] = setting("soft", "a form")
    smooth: bool = setting(True, "a switch")
    model: str | Path | None = setting(None, "a file")


class Variant(Example):
    order: int = 5


def test_text_becomes_each_type():
    changes = {"order": " 3", "seconds": "1e-2", "form": "hard", "smooth": "No", "model": "My 1.npz"}
    assert catalogue.configure(Example(), changes) == Example(
        order=3, seconds=0.01, form="hard", smooth=False, model="My 1.npz"
    )
    assert catalogue.configure(Example(seconds=1), {"seconds": "None"}) == Example()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("order", 10),
        ("order", "2.5"),
        ("order", True),
        ("seconds", "nan"),
        ("seconds", "0,5"),
        ("form", "firm"),
        ("smooth", "2"),
    ],
)
def test_a_bad_value_is_refused_by_name_in_a_subclass_too(key, value):
    with pytest.raises(unhiss.InputError, match=f"{key} of Variant must be"):
        catalogue.configure(Variant(), {key: value})


def test_parts_go_by_name_and_settings_reach_into_them():
    changes = {
        "snr.memory": "0.9",
        "snr": "decision-directed",
        "noise": "Minimum_Statistics",
        "presence": "none",
    }
    method = make_plan("statistical", **changes).methods[0]
    assert (method.noise, method.snr) == (
        unhiss.noise.MinimumStatistics(),
        unhiss.snr.DecisionDirected(memory=0.9),
    )


def test_a_class_is_not_taken_for_a_part():
    with pytest.raises(unhiss.InputError, match="gain"):
        unhiss.Spectral(gain=unhiss.gains.Wiener)


def test_a_setting_can_name_its_method_in_a_sequence():
    first, second = make_plan(["wiener", "lsa"], **{"lsa.snr.memory": 0.5, "latency_ms": 16}).methods
    assert first.snr.memory != 0.5 and second.snr.memory == 0.5
    assert first.latency_ms == second.latency_ms == 16


def test_defaults():
    assert (make_plan().name, make_plan(live=True).name) == ("neural-offline", "neural")
    assert make_plan(noise=unhiss.noise.MCRA()).name == make_plan(latency_ms=8).name == "statistical"


def test_every_setting_says_what_it_means():
    classes = {info.settings for info in unhiss.methods().values()}
    classes |= {
        part for cls in classes for key in fields_of(cls) for part in catalogue.parts(cls, key).values()
    }
    assert [(cls, key) for cls in classes for key, field in fields_of(cls).items() if not field.meaning] == []


def test_dashed_names():
    assert [dashed_name(type(name, (), {})) for name in ("MCRA", "TwoStep", "VADGated")] == [
        "mcra",
        "two-step",
        "vad-gated",
    ]
