"""What `mc.attack` finds with its defaults, and whether ten times that search breaks any claimed bound.

python -m benchmarks.attack [slopes] [bounds] [auto]
"""

import sys
import time

import mccoco_gym as mc
from mccoco_gym.bench.attack.search import TRIALS
from mccoco_gym.bench.suite import FIRST_SEED

KNOWN_LINEAR = (("feasible-leader", "pointwise"), ("mosp", "pointwise"), ("recoo", "average"))
CLAIMING = [(id, "pointwise") for id in ("mc1", "mc3", "recoo", "recoo-tracking", "sinha-vaze", "nested-projection")]
CLAIMING.append(("mc3", "budget"))
"""The agents whose `bounds()` is not always empty, under the limits for which it is not."""


def slopes() -> None:
    print("| Agent | Limits | Seeds of 10 above 0.9 | Least slope | Longest search, s |\n|---|---|--:|--:|--:|")
    for id, benchmark in KNOWN_LINEAR:
        found, seconds = [], []
        for seed in range(10):
            began = time.perf_counter()
            found.append(mc.attack(id, benchmark, seed).slope)
            seconds.append(time.perf_counter() - began)
        print(
            f"| `{id}` | {benchmark} | {sum(each > 0.9 for each in found)} | {min(found):.2f} | {max(seconds):.0f} |",
            flush=True,
        )


def bounds() -> None:
    """A broken bound raises."""
    print("| Agent | Limits | Problems, with no bound broken | Slope on the worst |\n|---|---|--:|--:|")
    for id, benchmark in CLAIMING:
        found = mc.attack(id, benchmark, trials=10 * TRIALS)
        print(f"| `{id}` | {benchmark} | {found.n_tried:,} | {found.slope:.2f} |", flush=True)


def auto() -> None:
    print("| Limits | Slope | Score at T = 1,024,000, over sqrt(T) |\n|---|--:|--:|")
    for benchmark, window in (("pointwise", None), ("budget", None), ("average", None), ("average", 100)):
        found = mc.attack("auto", benchmark, FIRST_SEED, window=window, trials=10 * TRIALS)
        horizon, score = max(found.scores.items())
        print(f"| {benchmark}, window {window} | {found.slope:.2f} | {score / horizon**0.5:.1f} |", flush=True)


if __name__ == "__main__":
    for table in (slopes, bounds, auto):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
