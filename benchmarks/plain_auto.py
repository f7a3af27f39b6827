"""A plain NumPy transcription of `auto`, in the form of the rules in plain.py."""

import itertools
from types import SimpleNamespace

import numpy as np
from scipy.optimize import least_squares, minimize

import mccoco_gym as mc
from tests.reference.plain import evaluate, origin, project, softmin

norm = np.linalg.norm


def penalised(domain, target, rows):
    """argmin of `|x - target|^2 / 2 + sum weight * max(h(x), 0)`, with each row's h(x) and price.

    A row is `(value, curvature, weight, *slope)`, about the domain's centre.
    """
    values, curvatures, weights, slopes, centre = *rows[:, :3].T, rows[:, 3:], domain.centre

    def at(prices):
        x = project(domain, centre + (target - centre - prices @ slopes) / (1 + prices @ curvatures))
        return x, values + slopes @ (x - centre) + curvatures / 2 * norm(x - centre) ** 2, prices

    def dual(prices):
        x, h, _ = at(prices)
        return -(norm(x - target) ** 2 / 2 + prices @ h), -h

    def unsettled(prices):
        return prices - np.clip(prices + at(prices)[1], 0, weights)

    prices = np.zeros(len(rows))
    for _ in range(8):  # L-BFGS-B can stop early at a kink of the gradient.
        if abs(unsettled(prices)).max(initial=0) <= 1e-11:
            break
        options = {"ftol": 0, "gtol": 1e-12, "maxls": 100}
        bounds = [(0, weight) for weight in weights]
        prices = minimize(dual, prices, jac=True, bounds=bounds, method="L-BFGS-B", options=options).x
        if abs(unsettled(prices)).max() > 1e-11:
            prices = least_squares(unsettled, prices, method="lm", xtol=1e-15, ftol=1e-15).x.clip(0, weights)
    return at(prices)


def along(domain, vectors):
    return vectors - vectors.mean(axis=-1, keepdims=True) if isinstance(domain, mc.Simplex) else vectors


class Forecast:
    def __init__(self, problem):
        count, self.problem = problem.n_constraints, problem
        self.signed = problem.benchmark == "average" and not problem.nonnegative
        self.room = np.zeros(count) if problem.budgets is None else problem.budgets / problem.g_scale
        self.value, self.curvature, self.rounds, self.bias, self.square, self.slope_square = np.zeros((6, count))
        self.slope, self.slope_bias = np.zeros((2, count, problem.dim))
        self.funded, self.clipped = self.room.any(), np.zeros(count, bool)
        self.usual, self.priced, self.relief = np.zeros(count), 0, 0.0

    def learn(self, g, x, values, slopes, trials, spread):
        problem, used = self.problem, self.signed | (values > -1e-9)
        self.clipped = self.clipped | ~used
        u, kinks = x - problem.domain.centre, (np.maximum(trials, 0) - used * trials).sum(axis=0)
        curvature = used * (g[:, -2] / problem.g_scale if isinstance(problem.g, mc.Quadratic) else 0.0)
        curvature = curvature + 2 * kinks / (spread + (0.05 * problem.domain.diameter) ** 2)
        slope = used[:, None] * slopes - np.outer(curvature, u)
        value, gain = used * values - slope @ u - curvature / 2 * (u @ u), np.ones(len(g))
        if self.rounds.any():
            error = used * values - self.value - self.slope @ u - self.curvature / 2 * (u @ u)
            self.bias += 0.05 * (error - self.bias)
            self.square += 0.05 * (error**2 - self.square)
            self.slope_bias += 0.05 * (slope - self.slope - self.slope_bias)
            self.slope_square += 0.05 * (norm(slope - self.slope, axis=1) ** 2 - self.slope_square)
            of_slope = norm(self.slope_bias, axis=1) ** 2 / (self.slope_square + 1e-18 / problem.domain.diameter**2)
            biased = np.maximum(self.bias**2 / (self.square + 1e-18), of_slope)
            quiet = self.clipped & (self.room > 1e-9) & (self.bias <= 1e-9)
            gain = np.maximum(1 / (self.rounds + 1), 0.1 * (biased - 0.15) * ~quiet)
        self.rounds = 1 / gain
        self.value += gain * (value - self.value)
        self.slope += gain[:, None] * (slope - self.slope)
        self.curvature += gain * (curvature - self.curvature)

    def limits(self, t, left, unit):
        diameter, room = self.problem.domain.diameter, self.room - 0.5 * np.sqrt(self.square * left)
        if not self.signed:
            room = np.maximum(room + max(-self.room.min(), 0), 0)
            room += (not self.funded) * 2 * np.sqrt(self.square / t) * left
        values, slopes = self.value - room / left - self.relief, along(self.problem.domain, self.slope)
        spans = (norm(slopes, axis=1) + self.curvature * diameter) * diameter
        weights = (spans > 1e-9) * 100 * diameter**2 / np.maximum(spans, abs(values)).clip(1e-9)
        if self.signed and unit:
            debt = np.minimum(self.room, 0) ** 2 / (self.square * t + 1e-18)
            weights = np.minimum(weights, unit * (1 + 2 * self.usual) * (1 + debt))
        return np.column_stack([values, self.curvature, weights, slopes])

    def review(self, residuals, prices, unit):
        self.relief += 0.1 * (0.9 * max(self.relief + residuals.max(), 0) - self.relief)
        if unit:
            self.priced += 1
            self.usual += (prices / unit - self.usual) * 2 / (self.priced + 1)

    def penalty(self, values):
        weights = softmin(1 / np.sqrt(1 + max(-self.room.min(), 0)), self.room) * (self.room < -1e-9)
        return (4 * weights + np.minimum(self.usual, 4)) @ np.maximum(values, 0)


class Cuts:
    def __init__(self, problem, paced):
        self.problem, self.paced, self.pause, self.resume = problem, paced, 0, 0
        self.rows, self.tight, self.banned = [], [], np.zeros(problem.dim, bool)

    def forget(self):
        self.rows, self.tight, self.banned, self.paced = [], [], self.banned & False, True

    def ban(self, g, t):
        scaled, before = g / self.problem.g_scale[:, None], self.banned.sum()
        self.banned = self.banned | (scaled[(scaled >= 0).all(axis=1)] > 1e-3 / t).any(axis=0)
        after = self.banned.sum()
        if self.banned.all():
            self.forget()
        return after > before

    def project(self, target, limits, constraints, room, t):
        domain, target = self.problem.domain, np.where(self.banned, target.min() - 2, target)
        for passes in range(4):
            x, residuals, _ = penalised(domain, target, np.vstack([limits, *self.rows]))
            residuals = residuals[len(limits) :] / domain.diameter
            self.tight = list(np.where(residuals > -1e-7, t, self.tight))
            if (residuals > 1e-7).any():
                self.pause = min(2 * self.pause + 1, 256) if t < self.resume + 16 else 0
                self.resume = t + self.pause
                self.forget()
            elif passes == 3 or t < self.resume or not self.cut(x, *constraints(x), room, t):
                break
        return x

    def cut(self, x, values, slopes, room, t):
        domain, values, added = self.problem.domain, values - np.maximum(room, 0), False
        for _ in range(8):
            if values.max() <= 1e-3 / t:
                break
            k = np.argmax(values >= values.max() * (1 - 1e-9))
            value, slope, values[k] = values[k], along(domain, slopes[k]), 0
            if value > norm(slope) * domain.diameter * (1 + 1e-7):
                if not self.paced:
                    self.forget()
                continue
            full, added = len(self.rows) == min(4 * domain.dim + 16, 256), True
            slot = np.argmin(self.tight) if full else len(self.rows)
            offset = (value + slope @ (domain.centre - x)) / norm(slope)
            self.rows[slot : slot + 1] = [np.r_[offset, 0, 1e4 * domain.diameter, slope / norm(slope)]]
            self.tight[slot : slot + 1] = [t + 1]
        return added


def referee():
    """AdaHedge on the tracker and the leader, where the tracker is never far behind."""
    totals, gap = np.zeros(2), 1e-3
    while True:
        shares = softmin(np.log(2) / gap, totals)
        losses = yield shares, totals[1] - totals.min()
        rate, losses = np.log(2) / gap, losses - losses.min()
        mix = (np.logaddexp(*-rate * totals) - np.logaddexp(*-rate * (totals + losses))) / rate
        gap, totals = gap + max(shares @ losses - mix, 0), totals + losses - (totals + losses).min()
        totals[0] = min(totals[0], 10 * gap)


def retreat(safe, x, hit, push, cost, gradient, savings, swing, due, t, left, place, domain):
    """`cost` is the total cost so far above the leader's, and `gradient` its gradient."""
    if hit > 1e-3 / t:
        safe.hits.append(hit)
        if norm(push) * domain.diameter > 1e-9:
            length = 0.3 * domain.diameter / np.sqrt(len(safe.hits))
            safe.refuge = project(domain, safe.refuge - length * push / norm(push))
    if savings <= 1e-9 * t:
        return x
    if due or safe.used != t - 1:
        slope = gradient(safe.refuge)
        step = safe.reach * domain.diameter * slope / norm(slope) if norm(slope) * domain.diameter > 1e-9 else 0
        safe.shelter = place(safe.refuge - step)
    safe.used, hits = t, np.sum(safe.hits) ** 2 / np.sum(np.square(safe.hits)) if safe.hits else 0
    price = max(cost(safe.shelter), 0) / t * max(min(left, 2 * t / (1 + hits)), 1)
    if due:
        growth = np.exp(0.5 * (price - savings) / (price + savings + swing))
        safe.reach = np.clip((safe.reach + 0.01) * growth - 0.01, 0, 10)
    return x + savings / max(price, savings) * (safe.shelter - x)


def auto(problem):
    domain, x, forecast, judge = problem.domain, origin(problem), Forecast(problem), referee()
    centre, diameter, no_limits = domain.centre, domain.diameter, np.zeros((0, problem.dim + 3))
    cuts, safe = Cuts(problem, forecast.signed or forecast.room.any()), SimpleNamespace(hits=[], reach=0.0, used=0)
    points, pending, stiffness, safe.refuge = np.array([x, x]), np.zeros((2, len(x))), np.zeros(2), x
    slope, pull, curvature, paid, next_due, moved = 0 * x, 0 * x, 0.0, 0.0, 0, 0
    g, (shares, lead) = None, next(judge)

    def constraints(point):
        values, slopes = evaluate(problem.g, g, point)
        return values / problem.g_scale, slopes / problem.g_scale[:, None]

    def model(point):
        return slope @ (point - centre) + curvature / 2 * norm(point - centre) ** 2

    def stiffen(who, amount):
        stiffness[who] += amount
        pull[:] += who * amount * (points[1] - centre)

    for t in itertools.count(1):
        f, g = yield x
        if diameter == 0:
            continue
        left = max(problem.horizon - t, 1) if problem.horizon else t
        values, slopes = constraints(x)
        forecast.room = forecast.room - (values if forecast.signed else np.maximum(values, 0))

        losses, gradients = map(np.array, zip(*(evaluate(problem.f, f, point) for point in points), strict=True))
        losses, gradients = losses / problem.f_scale, along(domain, gradients / problem.f_scale)
        pending, apart, u = pending + gradients, points[0] - points[1], points[1] - centre
        bend = max((gradients[0] - gradients[1]) @ apart / (apart @ apart), 0) if norm(apart) > 1e-6 * diameter else 0
        slope, curvature = slope + gradients[1] - bend * u, curvature + bend
        paid += evaluate(problem.f, f, x)[0] / problem.f_scale - (losses[1] - gradients[1] @ u + bend / 2 * (u @ u))
        charged = cuts.paced and not forecast.signed
        trials = np.array([constraints(point)[0] for point in points]) if charged else np.zeros((2, len(g)))
        shares, lead = judge.send(losses + [forecast.penalty(each) if charged else 0 for each in trials])

        due = t >= next_due
        if not cuts.paced:
            due |= (problem.is_experts and cuts.ban(g, t)) or values.max() > 1e-3 / t
        if due:
            next_due = t + min(16, min(t, left) // 16)
        if cuts.paced:
            forecast.learn(g, x, values, slopes, trials, norm(points - x) ** 2)
        for who in (0, 1) if due else (0,) if shares[0] > 0.7 else ():
            before = points[who].copy()
            if norm(pending[who]) * diameter > 1e-9:
                stiffen(who, max(norm(pending[who]) / ((1, 0.25)[who] * diameter) - stiffness[who], 0))
            sigma, step, unit = stiffness[who] + who * curvature, 0, 0
            if stiffness[who] and who == 0:
                step, unit = -pending[0] / sigma, (t - moved) / sigma
            elif stiffness[who]:
                step = centre + (pull - slope) / sigma - before
                far = max(norm(step) / (10 * diameter), 1)
                step, unit = step / far, t / sigma / far
            moved, limits = t, forecast.limits(t, left, unit) if forecast.rounds.any() else no_limits
            if not forecast.signed and (who == 0 or not cuts.paced):
                points[who] = cuts.project(before + step, limits, constraints, forecast.room, t)
            elif len(limits):
                points[who], residuals, prices = penalised(domain, before + step, limits)
                if who:
                    forecast.review(residuals, prices, unit)
            if stiffness[who]:
                move = before - points[who]
                stiffen(who, max(pending[who] @ move - sigma / 2 * (move @ move), 0) / diameter**2)
            pending[who] = 0

        x = shares @ points
        if not cuts.paced:
            push, least = along(domain, np.maximum(values, 0) @ slopes) / max(values.max(), 1e-300), model(points[1])
            x = retreat(
                *(safe, x, values.max(), push),
                lambda point, least=least: model(point) - least,
                lambda point, slope=slope, curvature=curvature: slope + curvature * (point - centre),
                *(least - paid - lead, norm(gradients[1]) * diameter / 2, due, t, left),
                lambda target, t=t: cuts.project(target, no_limits, constraints, forecast.room, t),
                domain,
            )


RULES = {"auto": auto}
