"""`unhiss methods`: the catalogue."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import click


@click.command("methods")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the methods, or show one method's settings and citation."""
    from unhiss.engine import catalogue

    if name is None:
        for info in catalogue.methods().values():
            click.echo(f"{info.name:<21} {'live' if info.causal else '':<4}  {info.summary}")
        click.echo(
            f"\nThe default is {catalogue.DEFAULT}; for streams, pipes and microphones it is "
            f"{catalogue.LIVE_DEFAULT}."
            '\n"live" marks the causal methods. `unhiss methods NAME` shows settings.'
        )
        return
    info = catalogue.find_method(name)
    prose = re.split(r"\n\w+\n-{4,}\n", inspect.getdoc(info.settings) or "")[0]
    click.echo(
        f"{name}: {prose.strip()}\n\nCitation: {info.citation}\nCausal: {'yes' if info.causal else 'no'}"
    )
    click.echo("\nSettings, for --set KEY=VALUE:")
    for key, value, explanation in _settings(info.settings()):
        lines = textwrap.fill(explanation, 94, break_on_hyphens=False)
        click.echo(f"  {key}={value}\n{textwrap.indent(lines, ' ' * 6)}")


def _settings(settings: Any, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    from unhiss.engine.catalogue import parts
    from unhiss.settings import Settings, dashed_name, fields_of

    for key, field in fields_of(type(settings)).items():
        value = getattr(settings, key)
        offered = dict.fromkeys(parts(type(settings), key).values())
        accepted = ", ".join(part.short_name or dashed_name(part) for part in offered) or field.accepted
        if isinstance(value, Settings):
            yield prefix + key, value.short_name or dashed_name(type(value)), f"{field.meaning} ({accepted})"
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield (
                prefix + key,
                str(value).lower() if value is None or isinstance(value, bool) else str(value),
                f"{field.meaning} ({accepted})",
            )
