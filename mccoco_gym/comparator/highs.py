"""A linear program that grows, which HiGHS solves again from its last vertex."""

from typing import Any, NamedTuple

import highspy
import numpy as np

from mccoco_gym.checks import Array, Integers


class ComparatorError(ValueError):
    """A comparator could not be certified, so no regret is reported."""


class Sparse(NamedTuple):
    """The entries of some rows, or of some columns, which count from 0 in `lines`."""

    lines: Integers
    places: Integers
    values: Array

    @staticmethod
    def of(dense: Array) -> "Sparse":
        lines, places = dense.nonzero()
        return Sparse(lines, places, dense[lines, places])

    def plus(self, lines: Any, places: Any, values: Any) -> "Sparse":
        """With further entries, sorted by line."""
        more = np.broadcast_arrays(lines, places, values)
        joined = [np.concatenate(pair) for pair in zip(self, more, strict=True)]
        order = np.argsort(joined[0], kind="stable")
        return Sparse._make(field[order] for field in joined)


class Vertex(NamedTuple):
    point: Array
    value: float
    duals: Array
    """Each row's: the rate at which the minimum falls as its upper bound grows."""


class LinearProgram:
    """Minimise the columns' costs, within the bounds of the columns and of the rows."""

    def __init__(self) -> None:
        self._highs = highspy.Highs()
        self._highs.silent()
        self._highs.setOptionValue("small_matrix_value", 1e-12)
        self._highs.setOptionValue("presolve", "off")

    @property
    def n_columns(self) -> int:
        return int(self._highs.getNumCol())

    def add_columns(self, costs: Array, low: Any, high: Any, entries: Sparse | None = None) -> Integers:
        """Returns their indices."""
        first, count = self.n_columns, len(costs)
        self._add(self._highs.addCols, count, (costs, low, high), entries)
        return np.arange(first, first + count)

    def add_rows(self, low: Any, high: Array, entries: Sparse | None = None) -> Integers:
        """Returns their indices."""
        first, count = self._highs.getNumRow(), len(high)
        self._add(self._highs.addRows, count, (low, high), entries)
        return np.arange(first, first + count)

    def _add(self, add: Any, count: int, vectors: tuple[Any, ...], entries: Sparse | None) -> None:
        entries = entries or Sparse.of(np.zeros((0, 0)))
        starts, full = (
            np.searchsorted(entries.lines, np.arange(count)),
            (np.full(count, each, float) for each in vectors),
        )
        if add(count, *full, len(entries.values), starts, *entries[1:]) == highspy.HighsStatus.kError:
            raise ComparatorError(
                "HiGHS refused this episode's numbers; pass score_regret=False to skip the comparator"
            )

    def set_costs(self, columns: Integers, costs: Array) -> None:
        self._highs.changeColsCost(len(columns), columns, costs)

    def set_bounds(self, columns: Integers, low: Any, high: Any) -> None:
        self._highs.changeColsBounds(
            len(columns), columns, *(np.full(len(columns), each, float) for each in (low, high))
        )

    def solve(self) -> Vertex | None:
        """None where no point is feasible. Raises where HiGHS cannot tell."""
        highs, status = self._highs, highspy.HighsModelStatus
        for tolerance in (1e-10, 1e-10, 1e-9, 1e-8):
            for side in ("primal", "dual"):
                highs.setOptionValue(f"{side}_feasibility_tolerance", tolerance)
            highs.run()
            if highs.getModelStatus() == status.kInfeasible:
                return None
            if highs.getModelStatus() == status.kOptimal:
                found = highs.getSolution()
                return Vertex(np.array(found.col_value), highs.getObjectiveValue(), -np.array(found.row_dual))
            highs.clearSolver()  # A fresh start avoids the last basis, which may be ill-conditioned.
        raise ComparatorError(
            f"HiGHS failed on this episode's comparator, with the status {highs.getModelStatus().name}"
        )
