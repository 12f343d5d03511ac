"""A caller's options, checked and resolved to methods."""

import dataclasses
import functools
import os
from typing import Any

import numpy as np

from unhiss.base.limits import LONGEST_CAUSAL_LATENCY_S
from unhiss.base.samples import by_channel
from unhiss.engine import catalogue
from unhiss.engine.options import Music, NoiseChoice, Options, Preset
from unhiss.errors import InputError
from unhiss.method import Method
from unhiss.settings import Settings, fields_of, setting
from unhiss.spectral.chain import Spectral
from unhiss.spectral.noise import Sample

PODCAST_LUFS = -16.0
_NEEDS_THE_WHOLE = "needs the whole recording, which a stream or a pipe doesn't give: use a file or an array"


class Plan(Settings):
    """Everything that decides the output, but for the audio."""

    methods: tuple[Method, ...]
    max_attenuation_db: float | None = setting(None, "the most that anything is turned down", 0)
    independent_channels: bool = setting(False, "never share gains between two channels")
    music: Music = setting("remove", "what becomes of music")
    level: bool = setting(False, "even out the talkers")
    loudness: float | None = setting(None, "in LUFS", -70, -5)
    preset: Preset | None = setting(None, "adds the repairs that the recording needs")

    @property
    def name(self) -> str:
        return " + ".join(map(catalogue.name_of, self.methods))

    def with_sample(self, sample: Sample) -> Plan:
        """For a plan that was made with a stand-in for each file's own noise sample."""
        return self._with_samples(lambda _: sample)

    def for_channel(self, channel: int, channels: int) -> Plan:
        """The plan with one channel's side of its noise sample."""
        return self._with_samples(lambda sample: sample.side(channel, channels))

    def _with_samples(self, change: Any) -> Plan:
        samples = [getattr(method, "noise", None) for method in self.methods]
        if not any(isinstance(each, Sample) for each in samples):
            return self
        methods = (
            catalogue.configure(method, {"noise": change(noise)}) if isinstance(noise, Sample) else method
            for method, noise in zip(self.methods, samples, strict=True)
        )
        return dataclasses.replace(self, methods=tuple(methods))


def make_plan(
    options: Options,
    *,
    live: bool = False,
    one_pass: bool = False,
    rate: int | None = None,
    channel_axis: int = -1,
) -> Plan:
    """Raise `InputError` for options that are wrong, or that the interface cannot honour.

    `live` picks the causal default. With `one_pass`, the audio can be read only once. `rate` and
    `channel_axis` describe a noise array.
    """
    is_podcast = options.preset == "podcast"
    methods = _choose(options, live, _as_setting(options.noise, rate, channel_axis))
    keeps_music = not one_pass and (is_podcast or any(method.keeps_only_speech for method in methods))
    plan = Plan(
        methods=methods,
        max_attenuation_db=options.max_attenuation_db,
        independent_channels=options.independent_channels,
        music=("auto" if keeps_music else "remove") if options.music is None else options.music,
        level=is_podcast if options.level is None else options.level,
        loudness=PODCAST_LUFS if is_podcast and options.loudness is None else options.loudness,
        preset=options.preset,
    )
    if one_pass:
        asked = {"preset": plan.preset, "level": plan.level, "loudness": plan.loudness}
        for name, value in (asked | {f"music={plan.music}": plan.music != "remove"}).items():
            if value:
                raise InputError(f"{name} {_NEEDS_THE_WHOLE}")
    return plan


def _choose(options: Options, live: bool, noise: Any) -> tuple[Method, ...]:
    settings = {key.replace("latency-ms", "latency_ms"): value for key, value in options.settings.items()}
    if isinstance(noise, Sample) and any(key.partition(".")[0] == "noise" for key in settings):
        raise InputError(
            "a noise sample replaces the noise tracker: leave out the sample, or the tracker's settings"
        )
    settings = {"noise": noise, "latency_ms": options.latency_ms, **settings}
    settings = {key: value for key, value in settings.items() if value is not None or key in options.settings}
    if options.voices not in ("all", "nearest"):
        raise InputError(f"voices must be all or nearest, not {options.voices!r}")
    # Every causal method meets this latency as it is.
    is_own_latency = (
        str(settings.get("latency_ms")).removesuffix(".0") == f"{1000 * LONGEST_CAUSAL_LATENCY_S:g}"
    )

    method = options.method
    if method is None:
        # The networks take no noise estimate, and are trained for one hop.
        needs_chain = "noise" in settings or ("latency_ms" in settings and not is_own_latency)
        is_causal = live or is_own_latency or options.voices == "nearest"
        method = catalogue.LIVE_DEFAULT if is_causal else catalogue.DEFAULT
        method = catalogue.DEFAULT_WITH_NOISE_SAMPLE if needs_chain else method
    listed = method if isinstance(method, list | tuple) else [method]
    named = [part for each in listed for part in (each.split("+") if isinstance(each, str) else [each])]
    chosen = list(map(_resolve, named))
    if not chosen:
        raise InputError("the list of methods is empty")
    if is_own_latency and all(each.causal and "latency_ms" not in fields_of(type(each)) for each in chosen):
        del settings["latency_ms"]
    if options.voices == "nearest":
        if not any(each.keeps_only_speech for each in chosen):
            raise InputError(
                "voices=nearest needs a network, which takes no noise sample and no shorter latency"
            )
        settings["voices"] = "nearest"
    return tuple(map(catalogue.configure, chosen, _share_out(settings, chosen), strict=True))


def is_noise_file(noise: NoiseChoice) -> bool:
    """Text is a tracker's name if there is such a tracker and no such file."""
    if not isinstance(noise, str):
        return isinstance(noise, os.PathLike)
    name = noise.strip().lower().replace("_", "-")
    return os.path.isfile(noise) or name not in catalogue.parts(Spectral, "noise")  # noqa: PTH113


def _as_setting(noise: Any, rate: int | None, channel_axis: int) -> Any:
    """A tracker, a tracker's name, or None. Audio becomes the tracker that holds its spectrum."""
    if is_noise_file(noise):
        from unhiss.engine.noise_samples import sample_of_file

        return sample_of_file(noise)
    if isinstance(noise, np.ndarray | list | tuple):
        if rate is None:
            raise InputError("a noise array needs its rate: pass unhiss.noise.Sample.of(samples, rate)")
        return Sample.of(by_channel(np.asarray(noise), channel_axis).T, rate)
    return noise


@functools.cache
def _with_defaults(name: str) -> Method:
    return catalogue.find_method(name).settings()


def _resolve(method: Any) -> Method:
    if isinstance(method, str):
        return _with_defaults(method.strip())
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
