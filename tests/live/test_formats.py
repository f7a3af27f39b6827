"""Saved agents of every released format. The stored files are never written again."""

import json
from pathlib import Path

import numpy as np
import pytest

import mccoco_gym as mc
from tests import small
from tests.jit.rules import FastPenalty
from tests.live.test_live import BUILT_IN, PROBLEM, feed

STORED = Path(__file__).parents[1] / "stored"
LATER = dict(np.load(STORED / "6309eee" / "later_rounds.npz"))
"""For each case the rounds that followed the save, and for each file the actions that the release played on them."""


@pytest.mark.parametrize("path", sorted((STORED / "6309eee" / "agents").iterdir()), ids=lambda path: path.stem)
def test_a_file_of_the_release_continues_as_it_did_there(path, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)  # The policy's own file is named relative to it.
    monkeypatch.setitem(mc.play.agent_registry._registry, "penalty", FastPenalty)
    mc.load_agent(path).save(tmp_path / "again")
    case = path.stem.partition(".")[0]
    for agent in (mc.load_agent(path), mc.load_agent(tmp_path / "again")):
        assert agent.rounds == 30
        for f, g, expected in zip(LATER[f"{case}/f"], LATER[f"{case}/g"], LATER[path.stem], strict=True):
            np.testing.assert_allclose(agent.act(), expected, atol=1e-7)
            agent.observe({"f": f, "g": g})


@pytest.mark.parametrize("id", BUILT_IN)
def test_format_1_without_a_horizon(id):
    """Each file is that agent after 30 rounds of DATA on PROBLEM."""
    stored, fresh = mc.load_agent(STORED / "agents-v1" / f"{id}.npz"), mc.make_agent(id, PROBLEM)
    np.testing.assert_allclose(feed(stored, 30, 50), feed(fresh, 0, 50)[30:], atol=1e-9)


@pytest.mark.parametrize("env", ["Routing", "FairClassification", "Portfolio", "Smooth"])
def test_a_file_names_no_module_and_holds_no_scratch_space(env, tmp_path):
    mc.make_agent("mc3", small.shared(f"MCCOCO-{env}-v0")).save(tmp_path / "agent")
    with np.load(tmp_path / "agent") as file:
        header, names = file["header"].tobytes(), {name for name in file if not name.startswith("state/scales")}
    assert json.loads(header)["format"] == 2
    assert b"mccoco_gym" not in header
    kept = ("rounds", "seed", "rule.x", "rule.queues", "rule.shift", "rule.learner.squares")
    assert names == {"header", *(f"state/{name}" for name in kept)}


def test_a_later_format_is_refused(tmp_path):
    saved = mc.play.agent_file.read(STORED / "agents-v1" / "mc1.npz")
    mc.play.agent_file.write(tmp_path / "agent", saved._replace(format=3))
    with pytest.raises(ValueError, match=r"format 3.*upgrade"):
        mc.load_agent(tmp_path / "agent")
