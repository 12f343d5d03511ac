"""What our own metrics cost, as a share of PESQ's time: ``python -m benchmarks.speed.metric_cost``."""

from functools import partial

from benchmarks.common import sets
from benchmarks.common.measure import cpu_seconds, table
from unhiss import metrics

WITH_PESQ = [name for name in metrics.METRICS if name != "stoi"]
WITHOUT_PESQ = [name for name in WITH_PESQ if name not in ("pesq", "csig", "cbak", "covl")]


def score_all(pairs, names):
    for pair in pairs:
        metrics.evaluate(pair.clean, pair.noisy, pair.rate, names)


def shares():
    for name, every in ("noizeus", 7), ("vbdemand", 10), ("dns", 10), ("vb48", 1):
        pairs = list(sets.pairs(name, every=every))
        runs = (partial(score_all, pairs, names) for names in (["pesq"], WITHOUT_PESQ, WITH_PESQ))
        pesq, without, together = cpu_seconds(*runs, rounds=3)
        yield name, f"{pairs[0].rate // 1000} kHz", f"{without / pesq:.2f}", f"{together / pesq - 1:.2f}"


if __name__ == "__main__":
    table("Share of PESQ's time", ["Set", "Rate", "The eight without PESQ", "With the composites"], shares())
