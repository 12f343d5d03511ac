"""matplotlib, or one line that says how to get it."""

try:
    from matplotlib.figure import Figure
except ModuleNotFoundError:
    raise SystemExit(
        "this benchmark draws a picture, and so needs matplotlib: run it with uv run --extra all"
    ) from None

__all__ = ["Figure"]
