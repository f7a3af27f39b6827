"""A small instance of every registered environment."""

import functools

import numpy as np

import mccoco_gym as mc


def options(id, horizon=40):
    if id != "MCCOCO-Trace-v0":
        return {"horizon": horizon}
    rng = np.random.default_rng(0)
    return {"f": 50 + 30 * rng.random((horizon, 4)), "g": 7 * rng.random((horizon, 2, 4)) - [6, 5, 4, 7]}


def make(id, horizon=40, **more):
    return mc.make_env(id, **options(id, horizon) | more)


shared = functools.cache(make)


def rounds(env, seed=0):
    return env.rounds(seed, 0, env.horizon)


def declared(**options):
    """A trace that declares the ranges and scales of its whole record, as the plain transcriptions need."""
    whole = mc.make_env("MCCOCO-Trace-v0", **options).episode(0).hindsight.arguments()
    facts = {name: whole[name] for name in ("f_range", "g_range", "f_scale", "g_scale")}
    return mc.make_env("MCCOCO-Trace-v0", **options | facts)
