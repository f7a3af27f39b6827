"""Plain NumPy transcriptions of the rules, which share no code with the package.

A rule is a generator: `f, g = yield x` plays x and receives the round, in the user's units.
"""

import itertools

import numpy as np

import mccoco_gym as mc
from mccoco_gym.envs.fair_classification import Logistic
from mccoco_gym.envs.parts.delay import Delay
from mccoco_gym.envs.portfolio import NegativeLogReturn


def project(domain, z):
    if isinstance(domain, mc.Ball):
        return z * min(1.0, domain.radius / (np.linalg.norm(z) or 1.0))
    if isinstance(domain, mc.Box):
        return np.clip(z, domain.low, domain.high)
    if isinstance(domain, mc.Simplex):
        z = z - z.max()
        ordered = np.sort(z)[::-1]
        return np.maximum(z - ((np.cumsum(ordered) - 1) / np.arange(1, len(z) + 1)).max(), 0)
    rows = z.reshape(domain.count, domain.size)
    levels = (np.cumsum(np.sort(rows)[:, ::-1], axis=1) - 1) / np.arange(1, domain.size + 1)
    return np.maximum(rows - levels.max(axis=1, keepdims=True), 0).ravel()


def _uses(delay):
    """(paths, links): 1 where a path takes a link."""
    if not hasattr(delay, "uses"):
        delay.uses = np.array([np.bincount(route, minlength=len(delay.capacities)) for route in delay.routes], float)
    return delay.uses


def evaluate(family, params, x):
    """Values and gradients along the last axis of `params`."""
    if isinstance(family, mc.Linear):
        return params @ x, params
    if isinstance(family, mc.Affine):
        return params[..., :-1] @ x + params[..., -1], params[..., :-1]
    if isinstance(family, mc.Quadratic):
        offset, weight = x - params[..., :-2], params[..., -2]
        return weight / 2 * (offset**2).sum(-1) + params[..., -1], weight[..., None] * offset
    if isinstance(family, mc.SquaredHinge):
        excess = np.maximum(params[..., :-1] @ x + params[..., -1], 0)
        return excess**2, 2 * excess[..., None] * params[..., :-1]
    if isinstance(family, mc.AbsoluteError):
        error = params[..., :-1] @ x + params[..., -1]
        return abs(error), np.sign(error)[..., None] * params[..., :-1]
    if isinstance(family, mc.SquaredError):
        error = params[..., :-1] @ x + params[..., -1]
        return error**2, 2 * error[..., None] * params[..., :-1]
    if isinstance(family, Logistic):
        rows = params.reshape(-1, len(x))
        return value(family, params, x), -(1 / (1 + np.exp(rows @ x))) @ rows / len(rows)
    if isinstance(family, NegativeLogReturn):
        return value(family, params, x), -params / (1 + params @ x)
    if isinstance(family, Delay):
        idle = 1 - np.minimum((params * x) @ _uses(family) / family.capacities, 0.9)
        slopes = _uses(family) @ (family.latencies + 12 / family.capacities / idle**2)
        return value(family, params, x), slopes * params * family.n_paths / params.sum()
    return family.value(params, x), family.gradient(params, x)


def value(family, params, x):
    """The values alone. The applications' costs take one row of `params`, and points along the last axis of `x`."""
    if isinstance(family, mc.SquaredHinge):
        return np.maximum(params[..., :-1] @ x + params[..., -1], 0) ** 2
    if isinstance(family, mc.AbsoluteError):
        return abs(x @ params[..., :-1].T + params[..., -1])
    if isinstance(family, Logistic):
        return np.logaddexp(0, -x @ params.reshape(family.batch_size, -1).T).mean(axis=-1)
    if isinstance(family, NegativeLogReturn):
        return -np.log1p(x @ params)
    if isinstance(family, Delay):
        loads = (params * x) @ _uses(family)
        used = loads / family.capacities
        packets = 1 / (1 - np.minimum(used, 0.9)) - 1 + 100 * np.maximum(used - 0.9, 0)
        return (loads @ family.latencies + 12 * packets.sum(axis=-1)) * family.n_paths / params.sum()
    return evaluate(family, params, x)[0] if family.is_quadratic else family.value(params, x)


def scaled(problem, f, g, x):
    """The scaled cost's gradient, and the scaled constraints' values and gradients."""
    values, gradients = evaluate(problem.g, g, x)
    gradient = evaluate(problem.f, f, x)[1] / problem.f_scale
    return gradient, values / problem.g_scale, gradients / problem.g_scale[:, None]


def origin(problem):
    return project(problem.domain, np.zeros(problem.dim))


def softmin(rate, losses):
    behind = losses - losses.min()
    weights = np.exp(-rate * behind) if np.isfinite(rate) else (behind == 0) * 1.0
    return weights / weights.sum()


def exponential(lam, priorities):
    rates = lam * np.asarray(priorities) / np.max(priorities)

    def potential(queues):
        terms = np.exp(rates * queues)
        return rates * terms, 1 + lam * terms.sum(), np.exp(lam)

    return potential


def quadratic(v):
    return lambda queues: (queues / v, 1 + queues.sum() / v, 1.0)


def over_hedge(n, potential, signed, learner="hedge"):
    """Receives scaled losses, with the cost's lower bound taken off."""
    p, losses, queues, paid, gap = np.full(n, 1 / n), np.zeros(n), np.zeros(len(signed)), 0.0, 0.0
    log_n = np.log(n)
    while True:
        f, g = yield p
        values = g @ p
        queues = queues + np.maximum(values, 0)
        weights, size, growth = potential(queues)
        surrogate = f + (weights * ((values > 0) | ~signed)) @ g
        losses = losses + surrogate
        if learner == "hedge":
            paid += p @ surrogate
            rate = np.sqrt(log_n / (size * (max(paid, 0) + growth * size)))
        else:
            least = surrogate[p > 0].min()
            mix = least - gap / log_n * np.log(p @ np.exp(-log_n / gap * (surrogate - least))) if gap else least
            gap += max(p @ surrogate - mix, 0)
            rate = log_n / gap if gap else np.inf
        p = softmin(rate, losses)


def _signed(problem):
    return np.ones(problem.n_constraints, bool) if problem.g_range is None else problem.g_range[:, 0] < 0


def _floor(problem):
    return 0.0 if problem.f_range is None else problem.f_range[0]


def experts(problem, potential, learner="hedge", rows=slice(None)):
    inner = over_hedge(problem.dim, potential, _signed(problem)[rows], learner)
    p, floor, scale = next(inner), _floor(problem), problem.g_scale[rows, None]
    while True:
        f, g = yield p
        p = inner.send(((f - floor) / problem.f_scale, g[rows] / scale))


def over_descent(problem, potential, diameter, rows=slice(None)):
    x, queues, squares, signed = origin(problem), 0.0, 0.0, _signed(problem)[rows]
    while True:
        f, g = yield x
        values, gradients = evaluate(problem.g, g[rows], x)
        queues = queues + np.maximum(values / problem.g_scale[rows], 0)
        weights = potential(queues)[0] * ((values > 0) | ~signed) / problem.g_scale[rows]
        direction = evaluate(problem.f, f, x)[1] / problem.f_scale + weights @ gradients
        squares += direction @ direction
        if squares > 0:
            x = project(problem.domain, x - diameter / np.sqrt(2 * squares) * direction)


def _experts_rate(problem, n, beta, c):
    return problem.horizon ** (beta - 1) / (2 * c * np.log(max(n, 2)))


def _smooth_rate(problem, beta, diameter, smoothness):
    if smoothness is None and problem.self_bounding:
        smoothness = max(problem.f_smoothness / problem.f_scale, max(problem.g_smoothness / problem.g_scale))
    m, horizon = smoothness or 1.0, problem.horizon
    if problem.benchmark == "budget":
        largest = max(problem.budgets / problem.g_scale)
        return 1 / max(2 * largest, 8 * diameter * np.sqrt(m * horizon) + 8 * diameter**2 * m)
    return horizon ** (beta - 1) / (8 * diameter**2 * m)


def mc1(problem, beta=0.9, c=10, lam=None, priorities=1.0, learner="hedge"):
    return experts(problem, exponential(lam or _experts_rate(problem, problem.dim, beta, c), priorities), learner)


def mc2(problem, net, beta=0.9, c=10, lam=None, priorities=1.0, learner="hedge"):
    potential = exponential(lam or _experts_rate(problem, len(net), beta, c), priorities)
    inner = over_hedge(len(net), potential, np.zeros(problem.n_constraints, bool), learner)
    p = next(inner)
    while True:
        f, g = yield p @ net
        costs = (_on_net(problem.f, f[None], net)[0] - _floor(problem)) / problem.f_scale
        p = inner.send((costs, np.maximum(_on_net(problem.g, g, net), 0) / problem.g_scale[:, None]))


def _on_net(family, params, net):
    if isinstance(family, mc.Linear):
        return params @ net.T
    if isinstance(family, mc.Affine | mc.SquaredHinge):
        values = params[:, :-1] @ net.T + params[:, -1:]
        return values if isinstance(family, mc.Affine) else np.maximum(values, 0) ** 2
    if isinstance(family, mc.Quadratic):
        return params[:, -2:-1] / 2 * ((net - params[:, None, :-2]) ** 2).sum(-1) + params[:, -1:]
    return value(family, params[0], net)[None]


def mc3(problem, beta=0.9, lam=None, priorities=1.0, diameter=None, smoothness=None):
    diameter = diameter or problem.domain.diameter
    potential = exponential(lam or _smooth_rate(problem, beta, diameter, smoothness), priorities)
    return over_descent(problem, potential, diameter)


def independent_queues(problem, v=None):
    potential = quadratic(v or np.sqrt(problem.horizon))
    if problem.is_experts:
        return experts(problem, potential)
    return over_descent(problem, potential, problem.domain.diameter)


def independent_average(problem, beta=0.9, c=10, lam=None):
    rows, diameter = [slice(k, k + 1) for k in range(problem.n_constraints)], problem.domain.diameter
    if problem.is_experts:
        potential = exponential(lam or _experts_rate(problem, problem.dim, beta, c), 1.0)
        learners = [experts(problem, potential, rows=row) for row in rows]
    else:
        potential = exponential(lam or _smooth_rate(problem, beta, diameter, None), 1.0)
        learners = [over_descent(problem, potential, diameter, row) for row in rows]
    points = [next(learner) for learner in learners]
    while True:
        revealed = yield np.mean(points, axis=0)
        points = [learner.send(revealed) for learner in learners]


def hedge(problem, learner="hedge"):
    return experts(problem, quadratic(np.inf), learner, rows=slice(0))


def ogd(problem):
    x, squares = origin(problem), 0.0
    while True:
        f, _ = yield x
        gradient = evaluate(problem.f, f, x)[1]
        squares += gradient @ gradient
        if squares > 0:
            x = project(problem.domain, x - problem.domain.diameter / np.sqrt(2 * squares) * gradient)


def drift_plus_penalty(problem, v=None, alpha=None):
    v, alpha = v or np.sqrt(problem.horizon), alpha or problem.horizon
    x, queues = origin(problem), np.zeros(problem.n_constraints)
    while True:
        gradient, values, gradients = scaled(problem, *(yield x), x)
        if problem.benchmark == "budget":
            gradients = gradients * (values > 0)[:, None]
            values = np.maximum(values, 0) - problem.budgets / problem.g_scale / problem.horizon
        moved = project(problem.domain, x - (v * gradient + queues @ gradients) / (2 * alpha))
        queues, x = np.maximum(queues + values + gradients @ (moved - x), 0), moved


def feasible_leader(problem):
    costs, violations = np.zeros((2, problem.dim))
    while True:
        cleanest = np.where(violations <= violations.min() * (1 + 1e-12), costs, np.inf)
        leaders = cleanest <= cleanest.min() + 1e-12 * (1 + abs(cleanest.min()))
        f, g = yield leaders / leaders.sum()
        costs += f / problem.f_scale
        violations += (np.maximum(g, 0) / problem.g_scale[:, None]).sum(axis=0)


def uniform(problem):
    while True:
        yield problem.domain.centre


def proximal(problem, target, weights, g):
    """argmin of `|x - target|^2 / 2 + sum weights * max(g(x) / g_scale, 0)`, by L-BFGS-B on the dual and
    then Newton's method on the optimality conditions of the prices that lie between their bounds."""
    from scipy.optimize import minimize, root

    squared, zero = isinstance(problem.g, mc.SquaredHinge), np.zeros(problem.dim)
    offsets, slopes = evaluate(mc.Affine() if squared else problem.g, g, zero)
    curves = g[:, -2] if isinstance(problem.g, mc.Quadratic) else np.zeros(len(g))
    weights = weights / problem.g_scale
    softness, caps = (0.5 / weights, np.full(len(g), np.inf)) if squared else (0 * weights, weights)

    def point(prices):
        return project(problem.domain, (target - prices @ slopes) / (1 + prices @ curves))

    def loss(prices):
        x = point(prices)
        values = offsets + slopes @ x + curves / 2 * (x @ x)
        dual = (x - target) @ (x - target) / 2 + prices @ (values - softness * prices / 2)
        return -dual, softness * prices - values

    prices = np.zeros(len(g))
    if (loss(prices)[1] >= 0).all():
        return point(prices)
    options = {"ftol": 0, "gtol": 1e-12, "maxiter": 2000, "maxls": 100}
    for _ in range(5):  # L-BFGS-B can stop early at a kink of the gradient.
        found = minimize(loss, prices, jac=True, bounds=[(0, cap) for cap in caps], method="L-BFGS-B", options=options)
        prices = found.x
        if abs(np.clip(prices - found.jac, 0, caps) - prices).max() < 1e-6:
            break
    free = (prices > 0) & (prices < caps)

    def filled(values):
        whole = prices.copy()
        whole[free] = values
        return np.clip(whole, 0, caps)

    if free.any() and abs(loss(prices)[1][free]).max() > 1e-12:
        prices = filled(root(lambda values: loss(filled(values))[1][free], prices[free], method="lm", tol=1e-15).x)
    return point(prices)


def recoo(problem, c=0.5, eps=0.01, mu=None, step=proximal):
    x, queues = origin(problem), np.zeros(problem.n_constraints)
    for t in itertools.count(1):
        f, g = yield x
        gradient, values, _ = scaled(problem, f, g, x)
        alpha, eta, gamma = mu / problem.f_scale * t / 2 if mu else t**c, t**c, t ** (c + eps)
        queues = np.maximum(queues + gamma * np.maximum(values, 0), eta)
        x = step(problem, x - gradient / (2 * alpha), queues * gamma / (2 * alpha), g)


def recoo_tracking(problem, eps=0.01, step=proximal):
    n = int(np.log2(1 + problem.horizon) / 2) + 1
    ranks = np.arange(1, n + 1)
    weights, speeds = (n + 1) / (ranks * (ranks + 1) * n), 2.0 ** (ranks - 1)
    points, queues = np.tile(origin(problem), (n, 1)), np.zeros((n, problem.n_constraints))
    for t in itertools.count(1):
        x = weights @ points
        f, g = yield x
        gradient, values, _ = scaled(problem, f, g, x)
        gamma = t ** (0.5 + eps)
        queues = np.maximum(queues + gamma * np.maximum(values, 0), speeds[:, None] * np.sqrt(t))
        weights = weights * np.exp(-(points - x) @ gradient / np.sqrt(problem.horizon))
        weights /= weights.sum()
        for i, alpha in enumerate(np.sqrt(t) / speeds):
            own = evaluate(problem.f, f, points[i])[1] / problem.f_scale
            points[i] = step(problem, points[i] - own / (2 * alpha), queues[i] * gamma / (2 * alpha), g)


RULES = {
    rule.__name__.replace("_", "-"): rule
    for rule in (
        *(mc1, mc2, mc3, recoo, recoo_tracking, independent_average, independent_queues),
        *(drift_plus_penalty, feasible_leader, hedge, ogd, uniform),
    )
}


def actions(rule, f, g):
    """The (T, d) points that a rule plays against whole arrays."""
    return np.array([next(rule), *(rule.send(revealed) for revealed in zip(f[:-1], g[:-1], strict=True))])


def constraint_values(problem, g, played):
    """(T, K) signed values at the points played."""
    return np.array([evaluate(problem.g, rows, x)[0] for rows, x in zip(g, played, strict=True)])


def excess(problem, values):
    """Each constraint's excess, from its signed values in (T, K)."""
    owed = []
    for k, column in enumerate(values.T):
        window = (problem.window and problem.window[k]) or (len(column) if problem.kinds[k] == "average" else 1)
        owed.append(np.maximum(np.add.reduceat(column, range(0, len(column), window)), 0).sum())
    return np.maximum(np.array(owed) - (0 if problem.budgets is None else problem.budgets), 0)


def scores(problem, f, g, played, comparator):
    """Regret, CCV and excess from their definitions."""
    losses = [evaluate(problem.f, row, x)[0] for row, x in zip(f, played, strict=True)]
    values = constraint_values(problem, g, played)
    regret = (losses - evaluate(problem.f, f, comparator)[0]).sum()
    return regret, np.maximum(values, 0).sum(axis=0), excess(problem, values)
