"""Reactive adversaries: `python -m benchmarks.reactive [speed] [memory] [gauntlet]`.

The plain loop plays the tests' transcriptions of the adversary and the rule, and keeps the cost, CCV and signed sums.
It logs no rounds and solves no comparator, in either column.
"""

import multiprocessing
import sys
from functools import partial
from typing import Any

import numpy as np

import mccoco_gym as mc
from benchmarks.applications import megabytes
from benchmarks.timing import best_times
from mccoco_gym import checks
from tests.reference import plain
from tests.reference.plain_adversaries import ADVERSARIES

_GAUNTLET_AGENTS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("mc1", {}),
    ("mc1", {"beta": 1}),
    ("independent-queues", {}),
    ("independent-average", {}),
    ("drift-plus-penalty", {}),
)


def rule_for(problem: mc.Problem) -> str:
    return "mc1" if problem.is_experts else "drift-plus-penalty"


def plain_loop(id: str, problem: mc.Problem) -> tuple[Any, ...]:
    respond, rule = ADVERSARIES[id](problem, np.random.default_rng(0)), plain.RULES[rule_for(problem)](problem)
    x, loss, ccv, sums = next(rule), 0.0, 0.0, 0.0
    for t in range(problem.horizon or 0):
        f, g = respond(t, x)
        values = plain.value(problem.g, g, x)
        loss, ccv, sums = loss + f @ x, ccv + np.maximum(values, 0), sums + values
        x = rule.send((f, g))
    return loss, ccv, sums


def speed() -> None:
    print("| Env | Agent | Plain loop, µs a round | Without the comparator | With it |\n|---|---|--:|--:|--:|")
    for id in ADVERSARIES:
        envs = [mc.make_env(id, score_regret=flag) for flag in (False, True)]
        problem = envs[0].problem
        runs = (partial(mc.run, env, mc.make_agent(rule_for(problem), env), 0) for env in envs)
        theirs, *ours = (1e6 * each / envs[0].horizon for each in best_times(partial(plain_loop, id, problem), *runs))
        cells = " | ".join(f"{theirs / each:.1f}x ({each:.2f} µs)" for each in ours)
        print(f"| {id.split('-')[1]} | `{rule_for(problem)}` | {theirs:.1f} | {cells} |", flush=True)


def peak(id: str, horizon: int) -> float:
    """The most megabytes that this process has held, after an episode with its comparator."""
    env = mc.make_env(id, horizon=horizon)
    mc.run(env, mc.make_agent(rule_for(env.problem), env), 0)
    return megabytes("VmHWM")


def memory() -> None:
    print("| Env | Peak MB at T=10^5 | At T=10^6 |\n|---|--:|--:|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for id in ADVERSARIES:
            peak(id, 10)  # Compiling takes memory too, so it is done here.
            short, long = (pool.apply(peak, (id, horizon)) for horizon in (10**5, 10**6))
            print(f"| {id.split('-')[1]} | {short:.0f} | {long:.0f} |", flush=True)


def gauntlet(counts: tuple[int, ...] = (4, 16, 64, 256), seeds: int = 5) -> None:
    """The mean of the largest CCV."""
    envs = [mc.make_env("MCCOCO-Gauntlet-v0", n_constraints=count, score_regret=False) for count in counts]
    print("| Agent |", " | ".join(f"K={count}" for count in counts), "|\n|---" + "|--:" * len(counts) + "|")
    print("| Floor |", " | ".join(f"{env.proved_floors()['max_ccv']:.1f}" for env in envs), "|")
    for id, options in _GAUNTLET_AGENTS:
        ccvs = [[mc.run(env, mc.make_agent(id, env, **options), seed).max_ccv for seed in range(seeds)] for env in envs]
        label = id + "".join(f":{name}={value}" for name, value in options.items())
        print(f"| `{label}` |", " | ".join(f"{mean:,.1f}" for mean in np.mean(ccvs, axis=1)), "|", flush=True)


if __name__ == "__main__":
    parts: dict[str, Any] = {"speed": speed, "memory": memory, "gauntlet": gauntlet}
    for name in sys.argv[1:] or ["speed", "memory"]:
        parts[checks.choice("part", name, parts)]()
