"""What the tests of sweeps share: a user's folder, and ways to compare and to wait."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pandas as pd

import mccoco_gym as mc

EXPERTS = {"id": "MCCOCO-Experts-v0", "options": {"horizon": 30, "n_experts": 6, "n_constraints": 2}}

MINE = '''
import os
import sys
import time
from pathlib import Path

import numpy as np

import mccoco_gym as mc

started = 0


class Leaning(mc.Agent):
    """Mixes a random point with the first expert. `fault` strikes in the episode `at`."""

    def __init__(self, problem, fault=None, at=1, weights=None):
        from my_rates import RATE

        self.rate, self.fault, self.at = RATE if weights is None else float(Path(weights).read_text()), fault, at
        super().__init__(problem)

    def reset(self, seed=None):
        global started
        self.rng, self.struck = np.random.default_rng(seed), self.fault if seed == mc.agent_seed(self.at) else None
        started += seed is not None
        if started > 2 and os.path.isdir("hung"):
            Path("hung", str(os.getpid())).touch()
            time.sleep(600)

    def act(self):
        if self.struck == "raise":
            raise RuntimeError("my own fault")
        if self.struck == "exit":
            sys.exit(0)
        if self.struck == "die":
            os._exit(1)
        x = (1 - self.rate) * self.rng.dirichlet(np.ones(self.problem.dim))
        x[0] += np.nan if self.struck == "nan" else self.rate
        return x

    def observe(self, obs):
        pass

    def diagnostics(self):
        return {"pid": os.getpid(), "rate": self.rate, "forked": "mccoco_gym.cli" in sys.modules}


class Replay(mc.Adversary):
    """Three experts whose costs are the rows of a file, with noise."""

    def __init__(self, data):
        self.costs = np.loadtxt(data, ndmin=2)
        super().__init__(mc.Problem(mc.Simplex(3), len(self.costs), 1, f_range=(0, 2), g_range=(0, 1)))

    def round(self, seed, t, rng):
        return self.costs[t] + rng.random(3), [[1, 0, 0]]
'''

TOML = """
seeds = 24
[[envs]]
id = "my_module:Replay"
options = { data = "costs.txt" }
[[agents]]
id = "mc1"
grid = { beta = [0.5, 0.9] }
[[agents]]
id = "my_module:Leaning"
options = { weights = "weights.txt" }
"""


def users_folder(folder):
    """A sweep file with the modules and data that it names. Returns the sweep file."""
    folder.mkdir(exist_ok=True)
    files = {"my_module.py": MINE, "my_rates.py": "RATE = 0.1\n", "sweep.toml": TOML, "weights.txt": "0.3"}
    for name, text in (files | {"costs.txt": "0 0.5 1\n" * 12}).items():
        (folder / name).write_text(text)
    return folder / "sweep.toml"


def spec(*agents, seeds=3, env=EXPERTS):
    return {"seeds": seeds, "envs": [env], "agents": list(agents)}


def sweep(spec, out, **options):
    return mc.sweep(spec, out, **{"progress": False} | options)


def assert_same_runs(first, second):
    """Two folders hold the same runs, with the same scores and curves to the last bit."""
    for load, unlike in ((mc.load_results, ["seconds", "finished", "diagnostics"]), (mc.load_curves, [])):
        pd.testing.assert_frame_equal(*(load(out).drop(columns=unlike) for out in (first, second)), check_exact=True)


def finishing_times(out):
    return mc.load_results(out).set_index("key")["finished"].to_dict()


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextlib.contextmanager
def process(module, *arguments, cwd, stderr=None, **variables):
    """`python -m module`, in a group of its own that is killed at the end."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    env = os.environ | {name: str(value) for name, value in variables.items()}
    with subprocess.Popen(command, cwd=cwd, env=env, stderr=stderr, text=True, start_new_session=True) as started:
        try:
            yield started
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGKILL)
