"""A synthetic backbone: routers near a square grid, flows between them, and a few paths for each flow."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array

from mccoco_gym.checks import Array, Integers
from mccoco_gym.jit.draws import Draws

_SPACING_KM = 200.0
_KM_PER_MS = 200.0
_DETOUR = 3.0
"""How much longer a link seems to a flow each time one of its paths has used it."""


class Network(NamedTuple):
    """Only the directed links that some path uses are kept."""

    names: list[str]
    positions: Array
    """(routers, 2), in km."""
    links: Integers
    """(links, 2): from and to."""
    latencies: Array
    """(links,), in ms."""
    flows: Integers
    """(flows, 2): source and destination."""
    uses: Array
    """(links, paths): 1 where a path crosses a link. A flow's paths are adjacent, the shortest first."""


def backbone(side: int, n_flows: int, n_paths: int, draws: Draws) -> Network:
    """Neighbours are linked both ways. Flows join distinct pairs of routers that share no row or column."""
    cells = np.indices((side, side)).reshape(2, -1).T
    positions = _SPACING_KM * (cells + draws.uniform(-0.25, 0.25, *cells.shape))
    apart = abs(cells[:, None] - cells)
    links, pairs = np.argwhere(apart.sum(axis=-1) == 1), np.argwhere(apart.all(axis=-1))
    if n_flows > len(pairs):
        raise ValueError(f"n_flows must be at most {len(pairs):,} with side={side}, not {n_flows:,}")
    flows = pairs[np.sort(draws.permutation(len(pairs))[:n_flows])]
    latencies = np.linalg.norm(positions[links[:, 0]] - positions[links[:, 1]], axis=1) / _KM_PER_MS
    uses = np.column_stack([path for flow in flows for path in _paths(links, latencies, flow, n_paths)])
    used, names = uses.any(axis=1), [f"{chr(ord('A') + column)}{row + 1}" for column, row in cells]
    return Network(names, positions, links[used], latencies[used], flows, uses[used])


def _paths(links: Integers, latencies: Array, flow: Integers, count: int) -> Array:
    """Shortest paths, each avoiding the links of those before it where a detour is cheap."""
    index = {(start, end): i for i, (start, end) in enumerate(links.tolist())}
    paths = np.zeros((count, len(links)))
    for path in paths:
        graph = csr_array((latencies * _DETOUR ** paths.sum(axis=0), links.T.astype(np.int32)))
        _, before = csgraph.dijkstra(graph, indices=flow[0], return_predecessors=True)
        route = [flow[1]]
        while route[-1] != flow[0]:
            route.append(before[route[-1]])
        path[[index[hop] for hop in pairwise(reversed(route))]] = 1
    return paths
