"""The disk cache never serves stale code, and compiling survives hostile set-ups."""

import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from mccoco_gym.jit import Kernel, record

HELPER = "from mccoco_gym.jit import compiled\nSTEP = {}\n@compiled\ndef bump(x):\n    return x + STEP\n"
MAIN = """
from typing import NamedTuple
from numba.core import event
import helper
from mccoco_gym.jit import Kernel
from mccoco_gym.jit import record

@record
class Pair(NamedTuple):
    x: int

    def total(self):
        return helper.bump(self.x)

@Kernel
def entry(pair):
    return pair.total()

def main():
    with event.install_recorder("numba:compile") as compiles:
        print(entry(Pair(1)), "compiled" if compiles.buffer else "cached")
"""


def start(folder, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", "import kernels; kernels.main()"]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kernels.py").write_text(MAIN)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    return tmp_path


def test_processes_share_the_cache_until_a_helper_changes(folder):
    assert [process.communicate()[0][0] for process in [start(folder), start(folder)]] == ["2", "2"]
    assert start(folder).communicate()[0] == "2 cached\n"
    (folder / "helper.py").write_text(HELPER.format(5))
    assert start(folder).communicate()[0] == "6 compiled\n"


def test_with_nowhere_to_write_it_compiles_in_memory(folder):
    (folder / "__pycache__").write_text("a file in the folder's place stops root too")
    blocked = str(folder / "__pycache__" / "home")
    assert start(folder, HOME=blocked, XDG_CACHE_HOME=blocked).communicate()[0] == "2 compiled\n"


@record
class Counter(NamedTuple):
    start: int

    def after(self, steps, stride=2):
        return self.start + steps * stride

    def three_ways(self):
        return self.after(1), self.after(1, 5), self.after(stride=7, steps=3)


def test_methods_take_defaults_and_keywords():
    assert Kernel(lambda counter: counter.three_ways())(Counter(10)) == (12, 15, 31)


def test_a_strided_array_is_refused():
    with pytest.raises(ValueError, match="contiguous"):
        Kernel(lambda x: x[0])(np.zeros(4)[::2])
