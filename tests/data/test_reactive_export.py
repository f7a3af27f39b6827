"""A reactive episode as a trace."""

import numpy as np
import pytest

import mccoco_gym as mc
from tests import small
from tests.reacting import BUILT_IN, Grudge


@pytest.mark.parametrize("agent", ["auto", "recoo"])
@pytest.mark.parametrize("id", [*BUILT_IN, None])
def test_a_trace_gives_its_agent_the_same_scores(id, agent, tmp_path):
    env, paths = small.make(id, 60) if id else Grudge(), [tmp_path / "played.csv", tmp_path / "asked.npz"]
    played = mc.run(env, mc.make_agent(agent, env), 3, record_actions=True)
    mc.export_trace(env, paths[0])
    mc.run(env, mc.make_agent("random", env), 3)
    mc.export_trace(env, paths[1], 3, agent=agent)
    for path in paths:
        trace = mc.make_env("MCCOCO-Trace-v0", data=path)
        assert trace.problem == env.problem
        again = mc.run(trace, mc.make_agent(agent, trace), 3, record_actions=True)
        for name in ("actions", "total_loss", "ccv", "excess", "feasible", "f_scale", "g_scale"):
            np.testing.assert_equal(getattr(again, name), getattr(played, name))
        assert again.regret == pytest.approx(played.regret, abs=1e-6)


def test_only_a_finished_episode_is_exported(tmp_path):
    env, path = Grudge(), tmp_path / "trace.csv"

    def refused(*seed):
        with pytest.raises(ValueError, match=r"reacts to the play.*agent="):
            mc.export_trace(env, path, *seed)

    refused()
    mc.run(env, mc.make_agent("uniform", env), 1)
    refused(0)
    env.reset(seed=1)
    env.step([1, 0, 0])
    refused()
    assert not path.exists()
