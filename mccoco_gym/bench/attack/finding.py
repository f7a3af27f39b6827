"""What a search found, as an env, a file, text and a picture."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mccoco_gym.bench.attack.growth import Contender, Growth, is_feasible, measure
from mccoco_gym.bench.attack.instance import Instance
from mccoco_gym.bench.display.numbers import fixed_text, score_text
from mccoco_gym.bench.display.tables import Table
from mccoco_gym.files import atomic
from mccoco_gym.play.adversary import Adversary
from mccoco_gym.play.runner import run

RIVALS = ("mc1", "mc3", "recoo", "sinha-vaze", "drift-plus-penalty", "mosp")
"""One published rule of each family."""
_SHOWN_ROUNDS = 3000


@dataclass(frozen=True, eq=False)
class Finding:
    """The worst problem that `attack` found. Print it for the problem, and the published agents' scores on it.

    Attributes:
        n_tried: The problems that were played.
        is_confirmed: False where Ctrl-C ended the search, so that the slope may come from short horizons.
    """

    contender: Contender
    growth: Growth = field(repr=False)
    seeds: Sequence[int] = field(repr=False)
    n_tried: int
    is_confirmed: bool

    @property
    def instance(self) -> Instance:
        """The env's `id` and `options`, as a sweep takes them."""
        return self.growth.instance

    @property
    def slope(self) -> float:
        """Of the logarithm of the score against that of T: 1 is linear growth, and 0.5 that of `sqrt(T)`."""
        return self.growth.slope

    @property
    def scores(self) -> dict[int, float]:
        """At the horizons that give the slope."""
        return dict(zip(self.growth.horizons, self.growth.scores.tolist(), strict=True))

    def env(self, horizon: int, **options: Any) -> Adversary:
        """The problem at any horizon."""
        return self.instance.env(horizon, **options)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a .json file that `mccoco run` plays."""
        self.instance.save(path, self.growth.horizons[0], self.seeds[0], overwrite)

    @cached_property
    def growths(self) -> dict[str, Growth]:
        """The agent's, and those of the published rules that fit, by label."""
        found = {str(self.contender): self.growth}
        for id in RIVALS if self.is_confirmed else ():
            if id not in found:
                grown = measure(Contender.of(id), self.instance, self.growth.horizons, self.seeds, is_feasible)
                found |= {id: grown} if grown else {}
        return found

    def __str__(self) -> str:
        rows = []
        for label, growth in self.growths.items():
            scores = {f"T={T:,}": score_text(score) for T, score in zip(growth.horizons, growth.scores, strict=True)}
            parts = {"regret": growth.regrets[:, -1].mean(), "excess": growth.excesses[:, -1].mean()}
            rows.append(
                {"agent": label, "slope": fixed_text(growth.slope, 2)}
                | scores
                | {name: score_text(part) for name, part in parts.items()}
            )
        lines = [
            f"On the worst of {self.n_tried:,} problems, the score of {self.contender} grows as T^{self.slope:z.2f}.",
            *(
                []
                if self.is_confirmed
                else ["The search was interrupted, so this find may not hold at longer horizons."]
            ),
            f"\n{self.instance}\n",
            Table("scores", "", rows).text(),
            "\nA score is 1 + regret + excess, each scaled and at least 0. Those columns are for the longest T.",
        ]
        return "\n".join(lines)

    def plot(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Draw the scores against T, and the agent's actions beside the comparator."""
        from mccoco_gym.bench.display.drawing import Line, add_legend, draw_scaling, panels
        from mccoco_gym.bench.display.palette import styles

        options, horizon = self.instance.options, self.growth.horizons[0]
        spans = {"Actions, and the comparator (dashed)": horizon}
        if options.get("schedule") == "cycle" and len(options["lengths"]) > 1:
            spans["The same over a few cycles"] = min(3 * sum(options["lengths"]), horizon // 2)
        figure, (left, *others) = panels(f"The worst problem found for {self.contender}", 1 + len(spans))
        looks = styles({label: label for label in self.growths})
        lines = [
            Line(
                f"{label}, slope {fixed_text(each.slope, 2)}",
                each.horizons,
                np.repeat(each.scores[:, None], 3, 1).tolist(),
                looks[label],
            )
            for label, each in self.growths.items()
        ]
        add_legend(figure, draw_scaling(left, "T", "score", lines))
        left.set_title("Growth")

        env = self.env(horizon)
        result = run(env, self.contender(env), self.seeds[0], record_actions=True)
        assert result.actions is not None and result.comparator is not None
        furthest = np.sort(np.argsort(-abs(result.actions - result.comparator).mean(axis=0))[:4])
        for axes, (title, span) in zip(others, spans.items(), strict=True):
            rounds = np.arange(span)[:: max(span // _SHOWN_ROUNDS, 1)] + (horizon - span) // 2
            for i in furthest:
                [line] = axes.plot(rounds, result.actions[rounds, i], lw=0.8, alpha=0.8, label=f"x{i}")
                axes.axhline(result.comparator[i], color=line.get_color(), ls="--", lw=1.5)
            axes.set(title=title, xlabel="round")
            axes.locator_params(axis="x", nbins=4)
        others[-1].legend(fontsize=8)
        with atomic(path, overwrite) as file:
            figure.savefig(file, dpi=150, format=Path(path).suffix[1:].lower() or "png")
