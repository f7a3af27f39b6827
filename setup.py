"""Finds the packages. `agents` and `envs` install inside `mccoco_gym`, since their bare names would collide."""

from setuptools import find_packages, setup

found = find_packages(include=[f"{name}*" for name in ("mccoco_gym", "agents", "envs")])
setup(packages=[name if name.startswith("mccoco_gym") else f"mccoco_gym.{name}" for name in found])
