"""From --method, --set and --latency-ms to methods, for `enhance` and `live`."""

from typing import TYPE_CHECKING, Any

import click

from unhiss.errors import InputError

if TYPE_CHECKING:
    from unhiss.method import Method

latency_option = click.option(
    "--latency-ms", type=float, metavar="MS", help="A delay down to 8, for statistical and its relatives."
)


def choose_methods(
    names: tuple[str, ...],
    settings: dict[str, str],
    latency_ms: float | None,
    *,
    live: bool,
    has_noise_sample: bool = False,
) -> tuple["Method", ...]:
    """The configured methods. Resolved here, no --set can be taken for an option of the same name."""
    from unhiss.engine import catalogue
    from unhiss.engine.plan import make_plan

    # Methods read dashes as underscores, and `make_plan` has no parameter with a dash.
    changes: dict[str, Any] = {key.replace("_", "-"): value for key, value in settings.items()}
    for key in changes.keys() & {"method", "live", "rate"}:
        raise InputError(f"no method has a setting {key!r}: `unhiss methods NAME` lists them")
    if has_noise_sample and any(key.partition(".")[0] == "noise" for key in changes):
        raise InputError("a noise sample replaces the noise tracker: leave out the sample, or --set noise")
    latency = changes.pop("latency-ms", latency_ms)
    default = catalogue.DEFAULT_WITH_NOISE_SAMPLE if has_noise_sample else None
    return make_plan(names or default, live=live, latency_ms=latency, **changes).methods
