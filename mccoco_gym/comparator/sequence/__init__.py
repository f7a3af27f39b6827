"""The best sequence of points in hindsight, which dynamic regret is measured against.

Given a price for each limit, the rounds part into small problems of their own, whose minima bound the optimum from
below. Their answers at different prices are then mixed into a sequence that keeps the limits (Dantzig-Wolfe
decomposition). This happens at two levels, and stops when the mixture's cost meets the bound:

- `best` chooses the scales, and `totals` prices the limits on the whole episode, in passes;
- within a pass, `chunks` prices the windows, for which `mixing` finds the best mixture;
- `rounds` finds one round's best point at given prices.

Memory grows with the longest window, and not with the horizon.
"""
