"""A caller's options, checked and resolved to methods."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from unhiss.base.samples import by_channel
from unhiss.engine import catalogue
from unhiss.errors import InputError
from unhiss.method import Method
from unhiss.settings import Settings, fields_of, setting
from unhiss.spectral.noise import Sample

MethodChoice = str | Method | Sequence[str | Method] | None


class Plan(Settings):
    """Everything that decides the output, but for the audio."""

    methods: tuple[Method, ...]
    max_attenuation_db: float | None = setting(None, "the most that anything is turned down", 0)
    independent_channels: bool = setting(False, "treat two channels alone")

    @property
    def name(self) -> str:
        return " + ".join(map(catalogue.name_of, self.methods))


def make_plan(
    method: MethodChoice = None,
    *,
    live: bool = False,
    rate: int | None = None,
    channel_axis: int = -1,
    max_attenuation_db: float | None = None,
    independent_channels: bool = False,
    noise: Any = None,
    **settings: Any,
) -> Plan:
    """Resolve the options of `unhiss.enhance`. `live` picks the causal default.

    `rate` and `channel_axis` describe a noise array.
    """
    if isinstance(noise, np.ndarray | list | tuple):
        if rate is None:
            raise InputError("a noise array needs its rate: pass unhiss.noise.Sample.of(samples, rate)")
        noise = Sample.of(by_channel(np.asarray(noise), channel_axis).T, rate)
    if noise is not None:
        settings["noise"] = noise
    if settings.get("latency_ms", 0) is None:
        del settings["latency_ms"]
    if method is None:
        # The networks take no noise estimate, and are trained for one hop.
        needs_chain = noise is not None or "latency_ms" in settings
        default = catalogue.LIVE_DEFAULT if live else catalogue.DEFAULT
        method = catalogue.DEFAULT_WITH_NOISE_SAMPLE if needs_chain else default
    chosen = [_resolve(each) for each in (method if isinstance(method, list | tuple) else [method])]
    if not chosen:
        raise InputError("the list of methods is empty")
    methods = tuple(map(catalogue.configure, chosen, _share_out(settings, chosen)))
    return Plan(
        methods=methods, max_attenuation_db=max_attenuation_db, independent_channels=independent_channels
    )


@functools.cache
def _with_defaults(name: str) -> Method:
    return catalogue.find_method(name).settings()


def _resolve(method: Any) -> Method:
    if isinstance(method, str):
        return _with_defaults(method)
    if not isinstance(method, Method):
        raise InputError(f"method must be a name, a method's settings or a list of them, not {method!r}")
    return method


def _share_out(settings: dict[str, Any], methods: list[Method]) -> list[dict[str, Any]]:
    """A setting goes to each method that has it, and ``wpe.iterations`` to the one named."""
    shares: list[dict[str, Any]] = [{} for _ in methods]
    names = [catalogue.name_of(method) for method in methods] if settings else []
    for path, value in settings.items():
        head, _, rest = path.partition(".")
        if head in names and rest:
            takers, path = [i for i, name in enumerate(names) if name == head], rest
        else:
            takers = [i for i, each in enumerate(methods) if head.replace("-", "_") in fields_of(type(each))]
        if not takers and isinstance(value, Sample):
            raise InputError(
                f"{' + '.join(names)} cannot use a noise sample: leave it out, or use statistical"
            )
        for i in takers or [0]:  # with no taker, the first method refuses it by name
            shares[i][path] = value
    return shares


def for_channel(method: Method, channel: int, channels: int) -> Method:
    """The method as one channel uses it: with that channel's side of a noise sample."""
    noise = getattr(method, "noise", None)
    if isinstance(noise, Sample):
        return catalogue.configure(method, {"noise": noise.side(channel, channels)})
    return method
