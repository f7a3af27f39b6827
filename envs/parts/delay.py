"""The mean delay of a packet in a network of queues."""

from typing import Any

import numpy as np

from mccoco_gym import checks
from mccoco_gym.checks import Array
from mccoco_gym.game.domains import Domain
from mccoco_gym.game.family import CompiledFamily
from mccoco_gym.jit import compiled, fused
from mccoco_gym.jit.vectors import total

PACKET_KBIT = 12.0
KNEE = 0.9
STEEPEST = 1 / (1 - KNEE) ** 2


@compiled
def _queue(utilisation: float) -> tuple[float, float]:
    """The packets at an M/M/1 link, continued by its tangent beyond the knee, and the derivative."""
    idle = 1 / (1 - min(utilisation, KNEE))
    return idle - 1 + STEEPEST * max(utilisation - KNEE, 0.0), idle * idle


@fused
def _link(constants: Array, at: int, rates: Array, x: Array) -> tuple[float, float, int]:
    """For the link stored from `at`: its load times its delay, the derivative by load, and the next link."""
    latency, per_load, end = constants[at], constants[at + 1], at + 3 + int(constants[at + 2])
    load = 0.0
    for i in range(at + 3, end):
        path = np.uint32(constants[np.uint64(i)])  # Unsigned indices need no check for a negative one.
        load += rates[path] * x[path]
    packets, slope = _queue(load * per_load)
    return latency * load + PACKET_KBIT * packets, latency + PACKET_KBIT * slope * per_load, end


@compiled
def _delay(rates: Array, x: Array, constants: Array) -> float:
    result, at = 0.0, 1
    while at < len(constants):
        waiting, _, at = _link(constants, at, rates, x)
        result += waiting
    traffic = total(rates) / constants[0]
    return float(result / traffic) if traffic > 0 else 0.0


@compiled
def _add_gradient(out: Array, weight: float, rates: Array, x: Array, constants: Array) -> None:
    traffic, at = total(rates) / constants[0], 1
    while at < len(constants) and traffic > 0:
        _, slope, end = _link(constants, at, rates, x)
        slope *= weight / traffic
        for i in range(at + 3, end):
            out[int(constants[i])] += slope * rates[int(constants[i])]
        at = end


class Delay(CompiledFamily):
    """The mean delay in ms, by Little's law: propagation, plus M/M/1 queues of 1,500-byte packets.

    `x` is each path's share of its flow, and the parameters are each path's flow's rate in Mbit/s. Beyond
    90% utilisation a queue grows linearly, so overload is dear but finite. `extremes` gives outer bounds.

    Args:
        routes: For each path, the indices of its links.
        latencies, capacities: For each link, in ms and Mbit/s.
        n_paths: Paths a flow.

    >>> float(Delay([[0], [1]], [1, 3], [12, 12], 2).value([6, 6], [1, 0]))
    3.0
    """

    formulas = (_delay, _add_gradient)

    def __init__(self, routes: Any, latencies: Any, capacities: Any, n_paths: int) -> None:
        self.latencies, self.n_paths = checks.finite("latencies", latencies), checks.integer("n_paths", n_paths)
        self.capacities = checks.finite("capacities", capacities, (self.latencies.size,))
        checks.positive("the least of capacities", float(self.capacities.min()))
        last = len(self.capacities) - 1
        self.routes = [[checks.integer("a link of routes", link, 0, last) for link in route] for route in routes]
        stored = [[*link, 0] for link in zip(self.latencies, 1 / self.capacities, strict=True)]
        for path, route in enumerate(self.routes):
            for link in route:
                stored[link][2] += 1
                stored[link].append(path)
        self.constants = np.concatenate([[self.n_paths], *stored])
        self.constants.flags.writeable = False

    def arguments(self) -> dict[str, Any]:
        links = {"latencies": self.latencies.tolist(), "capacities": self.capacities.tolist()}
        return {"routes": self.routes, **links, "n_paths": self.n_paths}

    def n_params(self, dim: int) -> int:
        if dim != len(self.routes):
            raise ValueError(f"this Delay has {len(self.routes)} paths, but x has {dim} entries")
        return dim

    def param_range(self, dim: int) -> tuple[Array, Array]:
        return np.zeros(dim), np.full(dim, np.inf)

    def slopes(self) -> Array:
        """(2, paths): the least and the greatest delay that one more packet on a path adds, over all packets."""
        per_link = self.latencies + PACKET_KBIT * np.array([[1], [STEEPEST]]) / self.capacities
        return np.column_stack([per_link[:, route].sum(axis=1) for route in self.routes])

    def extremes(self, params: Array, domain: Domain) -> tuple[Array, Array]:
        traffic = params.sum(axis=-1, keepdims=True) / self.n_paths
        shares, (least, greatest) = params / np.where(traffic > 0, traffic, 1), self.slopes()
        return domain.span(shares * least)[0], domain.span(shares * greatest)[1]
