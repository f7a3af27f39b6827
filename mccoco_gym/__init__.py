"""Online convex optimisation with many adversarial constraints.

Importing the package registers the environment ids with Gymnasium. The public names load on first use.
"""

import importlib
import pkgutil
import time
from typing import TYPE_CHECKING, Any

# `agents` and `envs` are installed inside this package, but sit beside it in a clone.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.1.0"

from mccoco_gym.env_registry import list_envs as list_envs
from mccoco_gym.env_registry import make_env as make_env
from mccoco_gym.env_registry import register_env as register_env

if TYPE_CHECKING:
    from mccoco_gym.agent import Agent as Agent
    from mccoco_gym.agent_file import load_agent as load_agent
    from mccoco_gym.agent_registry import list_agents as list_agents
    from mccoco_gym.agent_registry import make_agent as make_agent
    from mccoco_gym.agent_registry import register_agent as register_agent
    from mccoco_gym.bench.comparison import compare as compare
    from mccoco_gym.bench.export import export_csv as export_csv
    from mccoco_gym.bench.leaderboard import leaderboard as leaderboard
    from mccoco_gym.bench.paper import reproduce as reproduce
    from mccoco_gym.bench.report import report as report
    from mccoco_gym.bench.store import load_curves as load_curves
    from mccoco_gym.bench.store import load_results as load_results
    from mccoco_gym.bench.summary import paired_differences as paired_differences
    from mccoco_gym.bench.summary import scaling_slopes as scaling_slopes
    from mccoco_gym.bench.summary import summarise as summarise
    from mccoco_gym.bench.sweep import sweep as sweep
    from mccoco_gym.bench.trace_export import export_trace as export_trace
    from mccoco_gym.checks import UnfitError as UnfitError
    from mccoco_gym.compiled_agent import CompiledAgent as CompiledAgent
    from mccoco_gym.compiled_env import CompiledAdversary as CompiledAdversary
    from mccoco_gym.conformance import check_agent as check_agent
    from mccoco_gym.conformance import check_env as check_env
    from mccoco_gym.domains import Ball as Ball
    from mccoco_gym.domains import Box as Box
    from mccoco_gym.domains import Domain as Domain
    from mccoco_gym.domains import Simplex as Simplex
    from mccoco_gym.draws import agent_seed as agent_seed
    from mccoco_gym.env import Adversary as Adversary
    from mccoco_gym.families import Affine as Affine
    from mccoco_gym.families import Linear as Linear
    from mccoco_gym.families import Quadratic as Quadratic
    from mccoco_gym.families import SquaredHinge as SquaredHinge
    from mccoco_gym.family import Family as Family
    from mccoco_gym.family import PythonFamily as PythonFamily
    from mccoco_gym.hindsight import scaled_by_sample as scaled_by_sample
    from mccoco_gym.problem import Problem as Problem
    from mccoco_gym.result import Result as Result
    from mccoco_gym.runner import run as run
    from mccoco_gym.runner import run_many as run_many
    from mccoco_gym.scoreboard import Scoreboard as Scoreboard

IMPORTED_AT = time.time()
"""A sweep refuses loaded code that changed on the disk after this, since the code in memory may be older."""

_MODULES = {
    "bench.trace_export": ["export_trace"],
    "bench.leaderboard": ["leaderboard"],
    "hindsight": ["scaled_by_sample"],
    "scoreboard": ["Scoreboard"],
    "agent_file": ["load_agent"],
    "bench.summary": ["scaling_slopes", "paired_differences", "summarise"],
    "bench.paper": ["reproduce"],
    "bench.report": ["report"],
    "bench.export": ["export_csv"],
    "bench.store": ["load_curves", "load_results"],
    "bench.sweep": ["sweep"],
    "agent": ["Agent"],
    "agent_registry": ["list_agents", "make_agent", "register_agent"],
    "bench.comparison": ["compare"],
    "checks": ["UnfitError"],
    "compiled_agent": ["CompiledAgent"],
    "compiled_env": ["CompiledAdversary"],
    "conformance": ["check_agent", "check_env"],
    "domains": ["Ball", "Box", "Domain", "Simplex"],
    "draws": ["agent_seed"],
    "env": ["Adversary"],
    "families": ["Affine", "Linear", "Quadratic", "SquaredHinge"],
    "family": ["Family", "PythonFamily"],
    "problem": ["Problem"],
    "result": ["Result"],
    "runner": ["run", "run_many"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
