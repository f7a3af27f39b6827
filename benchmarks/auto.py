"""`auto`'s time per round on the suite, against MC-1 or RECOO: `python -m benchmarks.auto`.

The agents are timed alone, on rounds drawn beforehand, and through `mc.run` without the comparator. MC-1 is
the yardstick on experts with non-negative constraints, and RECOO elsewhere.
"""

from functools import partial
from typing import Any

import numpy as np

import mccoco_gym as mc
from benchmarks.timing import best_times, report
from mccoco_gym.bench.suite import cases
from mccoco_gym.game.episode import Block


def play(agent: Any, block: Block) -> None:
    agent.reset()
    agent.play(block, np.empty((len(block.f), agent.problem.dim)))


def main() -> None:
    ratios: dict[str, dict[str, float]] = {"alone": {}, "in `mc.run`": {}}
    for case in (case for case in cases() if case.size in ("base", "wide")):
        env: Any = mc.make_env(case.id, score_regret=False, **case.options).unwrapped
        yardstick = "mc1" if env.problem.is_experts and env.problem.nonnegative else "recoo"
        agents = [mc.make_agent(id, env) for id in ("auto", yardstick)]
        block = Block(0, *env.rounds(0, 0, env.horizon))
        for how, work in (("alone", partial(play, block=block)), ("in `mc.run`", partial(mc.run, env, seed=0))):
            ours, theirs = best_times(*(partial(work, agent) for agent in agents), repeats=3)
            ratios[how][case.name] = ours / theirs
    for how, found in ratios.items():
        mean = np.exp(np.log(list(found.values())).mean())
        report(f"`auto` over MC-1 or RECOO, {how}: geometric mean of {len(found)} cases", f"{mean:.1f}x", "5x")
        over = ", ".join(f"{name} {ratio:.1f}x" for name, ratio in found.items() if ratio > 5)
        report("Cases above 5x", over or "none", "none")


if __name__ == "__main__":
    main()
