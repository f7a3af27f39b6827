"""Route requests over three servers as they come: no environment, no horizon, and a restart halfway."""

import numpy as np

import mccoco_gym as mc

rng = np.random.default_rng(0)


def measure():
    """What each server cost in the last minute, and its latency in ms above the limit of 200."""
    return {"f": np.array([1.0, 2.0, 4.0]) + rng.random(3), "g": [np.array([260, 170, 90]) + 30 * rng.random(3) - 200]}


problem = mc.Problem(mc.Simplex(3), horizon=None, n_constraints=1, constraint_names=["latency"])
agent, board = mc.make_agent("recoo", problem), mc.Scoreboard(problem)

for minute in range(1, 2001):
    shares = agent.act()
    obs = measure()
    agent.observe(obs)
    board.record(shares, obs)
    if minute % 500 == 0:
        print(f"minute {minute}: shares {shares.round(2)}, CCV {board.max_ccv:.0f} ms, regret {board.regret():.1f}")
    if minute == 1000:
        agent.save("router.npz")
        agent = mc.load_agent("router.npz")
