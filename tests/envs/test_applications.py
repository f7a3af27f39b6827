"""The four applications, against their definitions written out from the raw data and solved with CVXPY."""

import functools
import json

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import mccoco_gym as mc
from mccoco_gym.envs.data import shipped
from mccoco_gym.envs.parts.delay import Delay
from mccoco_gym.envs.parts.simplices import Simplices
from tests.reference.convex import minimum

NAMES = ("DataCenter", "FairClassification", "Portfolio", "Routing")


def make(name, **options):
    return mc.make_env(f"MCCOCO-{name}-v0", **options)


@functools.cache
def raw(name):
    return pd.read_csv(shipped(f"{name}.csv.gz"))


def rounds(env, seed=0):
    return env.rounds(seed, 0, env.horizon)


def best_cost(env):
    found = env.comparator(0)
    assert found.feasible
    return env.problem.f.value(rounds(env)[0], found.point).sum()


def actions(env, agent):
    return mc.run(env, mc.make_agent(agent, env), 0, record_actions=True).actions


@pytest.mark.parametrize(
    ("name", "size", "binding"),
    [
        ("DataCenter", (17_520, 8, 10), {"demand", "carbon", "west budget"}),
        ("FairClassification", (1526, 28, 10), {"Black Female"}),
        ("Portfolio", (1257, 10, 11), {"AMZN weight", "daily loss"}),
        ("Routing", (960, 72, 113), {"E6>E5"}),
    ],
)
def test_default_limits_are_feasible_and_bind(name, size, binding):
    env = make(name)
    problem, found = env.problem, env.comparator(0)
    assert (problem.horizon, problem.dim, problem.n_constraints) == size
    assert found.feasible and problem.has_feasible_point == (name != "Portfolio")  # Only later returns could tell.
    values = np.concatenate([problem.g.value(block.g, found.point) for block in env.episode(0).blocks()])
    worst = (values.max(axis=0) if problem.benchmark == "pointwise" else values.mean(axis=0)) / problem.g_scale
    assert worst.max() < 1e-8
    assert binding <= set(np.array(problem.constraint_names)[worst > -1e-6])


@pytest.mark.parametrize("name", NAMES)
def test_a_single_round_conforms(name):
    env = make(name, horizon=1)
    mc.check_env(env)
    mc.check_agent(mc.make_agent("recoo", env), env)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("DataCenter", {"benchmark": "pointwise", "period": [0.06, 1]}),
        ("DataCenter", {"carbon": [0.5] * 8, "zone_budget": 1.2, "carbon_budget": 1.11}),
        ("FairClassification", {"benchmark": "pointwise", "shuffle": False, "groups": "sex", "batch_size": 5}),
        ("Portfolio", {"cash": True, "max_daily_loss": 0.002, "max_weight": 0.05, "return_range": [-0.3, 0.3]}),
        ("Routing", {"side": 3, "n_flows": 5, "n_paths": 2, "network_seed": 4}),
    ],
)
def test_other_options_conform(name, options):
    env = make(name, horizon=40, **options)
    assert env.problem.has_feasible_point
    mc.check_env(env)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("DataCenter", {"zone_budget": 0.8}),
        ("DataCenter", {"carbon_budget": 0.5}),
        ("DataCenter", {"load": 1.2}),
        ("Portfolio", {"max_weight": 0.05}),
        ("Portfolio", {"max_daily_loss": 0.001}),
        ("Routing", {"side": 3, "n_flows": 5, "max_utilisation": 0.1}),
    ],
)
def test_impossible_limits_are_reported_and_never_declared_feasible(name, options):
    env = make(name, horizon=40, **options)
    assert not env.problem.has_feasible_point
    assert mc.run(env, mc.make_agent("uniform", env), 0).feasible is False


@pytest.mark.parametrize("name", NAMES[:3])
def test_periods_split_the_record(name):
    options = {"shuffle": False, "batch_size": 1} if name == "FairClassification" else {}
    whole, *parts = (rounds(make(name, period=period, **options))[0] for period in ([0, 0.1], [0, 0.07], [0.07, 0.1]))
    assert np.array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Portfolio", {"period": [0.5, 0.5]}, "period must be"),
        ("Portfolio", {"period": [2013, 2015]}, "period must be"),
        ("Portfolio", {"period": [0, 1e-5]}, "no whole round"),
        ("Portfolio", {"period": [0, 0.5], "horizon": 700}, "only 628 rounds"),
        ("Portfolio", {"max_weight": 25}, "max_weight"),
        ("Portfolio", {"cash": "no"}, "cash"),
        ("Portfolio", {"return_range": [-0.1, 0.2]}, "MSFT returns -0.11.* on 2013-07-19"),
        ("DataCenter", {"price_range": [0, 100]}, "outside price_range"),
        ("DataCenter", {"benchmark": "budget"}, "benchmark"),
        ("DataCenter", {"carbon": [1, 2]}, "carbon"),
        ("FairClassification", {"groups": ["race", "gender"]}, "column named 'gender'"),
        ("FairClassification", {"label": "sex", "groups": "race"}, "set positive"),
        ("FairClassification", {"label": "race"}, "two labels"),
        ("FairClassification", {"features": ["age", "income"]}, "must not include the label"),
        ("FairClassification", {"groups": ["age", "education"]}, "number of groups"),
        ("Routing", {"side": 2, "n_flows": 5}, "at most 4"),
        ("Routing", {"side": 26, "n_flows": 10**6}, "n_flows"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        make(name, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"max_weight": 1, "max_daily_loss": 1},
        {"max_weight": 0.25, "max_daily_loss": 0.04},
        {"max_weight": 0.2, "max_daily_loss": 0.02, "cash": True},
    ],
)
def test_portfolio_comparator_is_the_best_rebalanced_portfolio(options):
    prices = raw("stock_prices").iloc[:, 1:].to_numpy()
    stocks, cash = cp.Variable(10, nonneg=True), cp.Variable(nonneg=True)
    growth = (prices[1:] / prices[:-1]) @ stocks + cash
    limits = [cp.sum(stocks) + cash == 1, cash <= options.get("cash", False)]
    limits += [stocks <= options["max_weight"], growth >= 1 - options["max_daily_loss"]]
    expected = minimum(-cp.sum(cp.log(growth)), limits, 1e-9)
    assert best_cost(make("Portfolio", **options)) == pytest.approx(expected, abs=1e-5)


def test_portfolio_scores_by_arithmetic():
    prices = pd.DataFrame({"A": [100, 80, 100], "B": [10, 10, 12]}, pd.date_range("2024-01-01", periods=3))
    env = make("Portfolio", data=prices, max_weight=0.4, max_daily_loss=0.05, cash=True)
    env.reset(seed=0)
    _, reward, _, _, info = env.step(np.array([0.5, 0.25, 0.25]))
    assert env.problem.constraint_names == ("A weight", "B weight", "daily loss")
    assert env.problem.action_names == ("A", "B", "cash")
    assert np.exp(reward) == pytest.approx(0.9)
    assert info["violation"] == pytest.approx([0.1, 0, 0.05])
    assert env.step(np.array([0, 0, 1.0]))[4]["cost"] == 0
    assert env.dates[0] == np.datetime64("2024-01-02")


def test_price_relatives_are_never_taken_for_prices():
    prices = raw("stock_prices").set_index("date")
    ratios = (prices / prices.shift()).iloc[1:]
    for data in (ratios, ratios.iloc[:4], ratios.KO.to_frame(), (prices / prices.shift()).fillna(1)):
        with pytest.raises(ValueError, match="relatives=True"):
            make("Portfolio", data=data)
    env, expected = make("Portfolio", data=ratios, relatives=True), make("Portfolio")
    assert np.array_equal(env.returns, expected.returns) and np.array_equal(env.dates, expected.dates)
    assert make("Portfolio", data=prices.iloc[:60] / 100).returns == pytest.approx(expected.returns[:59])
    assert make("Portfolio", data=ratios, relatives=False).problem.horizon == len(ratios) - 1


def test_data_center_keeps_the_demand_beside_the_columns_listed():
    table = pd.DataFrame({"date": ["01/02/2024", "02/02/2024"], "id": [1, 2], "a": "2,500", "Demand (MW)": "1,250"})
    f, g = rounds(make("DataCenter", data=table, columns="a", decimal=",", date_format="%d/%m/%Y"))
    assert f.tolist() == [[24 * 10 * 2.5]] * 2 and g[:, 0, -1].tolist() == [24 * 1.25] * 2


def test_data_center_matches_its_definition():
    table = raw("ercot_prices").iloc[1000:1200].assign(demand=np.random.default_rng(0).uniform(20, 40, 200))
    carbon, prices, mean = np.linspace(0.9, 0.2, 8), table.iloc[:, 1:9].to_numpy(), table.demand.mean()
    env = make("DataCenter", data=table, carbon=carbon, capacity=12, zone_budget=1.5, carbon_budget=0.9)
    megawatts = cp.Variable(8, nonneg=True)
    limits = [megawatts <= 12, cp.sum(megawatts) >= mean, megawatts <= 1.5 * mean / 8]
    limits += [carbon @ megawatts <= 0.9 * mean * carbon.mean()]
    assert best_cost(env) == pytest.approx(1e6 * minimum(prices.sum(axis=0) @ megawatts / 1e6, limits), rel=1e-7)
    assert not env.seed_dependent

    result = mc.run(env, mc.make_agent("uniform", env), 0)
    assert result.total_loss == pytest.approx(6 * prices.sum())
    assert result.excess[[0, 1, 9]] == pytest.approx(200 * np.array([0, 6 - 1.5 * mean / 8, 0.55 * (48 - 0.9 * mean)]))


def test_data_center_bills_for_the_length_of_a_row_and_takes_negative_prices():
    table = pd.DataFrame({"a": [40.0, -8, 20], "b": 30}, pd.date_range("2024-01-01", periods=3, freq="15min"))
    assert rounds(make("DataCenter", data=table))[0].tolist() == [[100, 75], [-20, 75], [50, 75]]
    with pytest.raises(ValueError, match=r"row 1 .*'Demand'.*negative"):
        make("DataCenter", data=table.assign(Demand=[1, -1, 1]))


def test_data_center_takes_no_demand_for_a_zone():
    table = pd.DataFrame({"a": [40.0, 8, 20], "West load zone": 30}, pd.date_range("2024-01-01", periods=3, freq="h"))
    for name in ("Demand (MW)", "demand_mw"):
        env = make("DataCenter", data=table.assign(**{name: [5, 6, 7]}))
        assert env.problem.action_names == ("a", "West load zone") and rounds(env)[1][:, 0, -1].tolist() == [5, 6, 7]
    for names in (["Demand (kW)"], ["Load [MW]"], ["Load forecast (MW)"], ["demand", "demand_mw"]):
        with pytest.raises(ValueError, match="may not hold prices"):
            make("DataCenter", data=table.assign(**dict.fromkeys(names, 5)))


def test_fair_classification_matches_its_definition():
    people = raw("adult").iloc[:400]
    env = make("FairClassification", data=people, batch_size=20, max_gap=0.3, shuffle=False)
    features, labels = env.records.features, np.where(people.income == ">50K", 1, -1)
    groups = (people.race + " " + people.sex).to_numpy(str).reshape(20, 20)
    assert env.problem.constraint_names == tuple(np.unique(groups))
    assert not any(name.startswith(("race", "sex", "income")) for name in env.problem.action_names)

    x, batches = cp.Variable(env.problem.dim), features.reshape(20, 20, -1)
    limits = [cp.norm(x) <= 4]
    for name in np.unique(groups):
        gaps = [rows.mean(0) - rows[own].mean(0) for rows, own in zip(batches, groups == name, strict=True) if any(own)]
        limits.append(np.mean(gaps, axis=0) @ x <= 0.3)
    loss = cp.sum(cp.logistic(-cp.multiply(labels, features @ x))) / 20
    assert best_cost(env) == pytest.approx(minimum(loss, limits, 1e-9), abs=1e-6)
    assert minimum(loss, limits[:1], 1e-9) < best_cost(env) - 0.01

    absent = np.array([[name not in batch for name in env.problem.constraint_names] for batch in groups])
    assert absent.any() and not rounds(env)[1][absent].any() and rounds(env)[1][~absent].any(axis=-1).all()


def test_each_seed_deals_every_record_once():
    env = make("FairClassification", data=raw("adult").iloc[:96])
    first, second = (rounds(env, seed)[0].reshape(96, -1) for seed in (0, 1))
    signed = env.records.labels[:, None] * env.records.features
    assert not np.array_equal(first, second)
    assert sorted(first.tolist()) == sorted(second.tolist()) == sorted(signed.tolist())


def test_own_people():
    people = pd.DataFrame(
        {
            "Years": [1, 2, 3, 4] * 5,
            "Team": ["red", "Blue", "RED", "blue"] * 5,
            "Site": ["x", "y", "?", None, "x"] * 4,
            "Outcome": ["hired", "no", "no", "Hired."] * 5,
        }
    )
    options = {"label": "outcome", "positive": "hired", "groups": "team", "batch_size": 4}
    records = make("FairClassification", data=people, **options).records
    assert records.group_names == ["Blue", "red"]
    assert records.feature_names == ["intercept", "Years", "Site=x", "Site=y"]
    assert records.labels[:4].tolist() == [1, -1, -1, 1] and records.groups[:4].tolist() == [1, 0, 1, 0]
    assert records.features[0] == pytest.approx([1, -1.5 / 1.25**0.5, 0.6, -0.2])
    for column, cell in (("Years", "two"), ("Years", None), ("Team", "?"), ("Outcome", None), ("Outcome", "maybe")):
        spoilt = people.astype(object)
        spoilt.loc[7, column] = cell
        with pytest.raises(ValueError, match=f"row 7.*column '{column}'"):
            make("FairClassification", data=spoilt, **options)


def staff():
    rating = ["poor", "good", "good", "Average"] * 5
    return pd.DataFrame({"rating": rating, "age": range(20, 40), "sex": ["F", "M"] * 10, "income": [0, 1, 1, 0, 1] * 4})


def encoded(data, **options):
    return make("FairClassification", data=data, **{"groups": "sex", "batch_size": 1} | options).records


def test_records_that_begin_like_totals_are_kept():
    people = staff()
    totals = pd.DataFrame({"rating": ["Total"], "age": 590, "income": 12})
    ranked = people.sort_values("rating", ascending=False)
    for data in (
        people,
        ranked,
        pd.concat([ranked, totals]),
        people.assign(rating=["poor"] * 19 + ["average"]),
        people.assign(rating="mean"),
    ):
        assert len(encoded(data).labels) == 20
    with pytest.raises(ValueError, match=r"row 19.*needs a group"):
        encoded(people.assign(sex=people.sex[:19]))


def test_row_numbers_are_no_feature():
    assert encoded(staff().reset_index()).feature_names == encoded(staff()).feature_names
    with pytest.raises(ValueError, match="'index' of the frame looks like an id"):
        encoded(staff()[::3].reset_index())


def test_percentages_are_not_dropped_as_rare_categories():
    people = pd.concat([staff()] * 2, ignore_index=True)
    with pytest.raises(ValueError, match=r"column 'share'.*plain number"):
        encoded(people.assign(share=[f"{i}.5%" for i in range(40)]))
    assert "share=0%" in encoded(people.assign(share=[f"{i % 3}%" for i in range(40)])).feature_names


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize("spelling", ["{}.5 USD", "EUR {}", "{}kg"])
def test_a_number_with_a_unit_is_refused(copies, spelling):
    people = pd.concat([staff()] * copies, ignore_index=True)
    with pytest.raises(ValueError, match=r"row 0.*column 'pay'.*plain number.*features="):
        encoded(people.assign(pay=list(map(spelling.format, people.index))))
    assert "term=36 months" in encoded(people.assign(term=["36 months", "60 months"] * 10 * copies)).feature_names


def test_no_column_vanishes_or_counts_in_silence():
    people = pd.concat([staff()] * 2, ignore_index=True)
    for name, cells, message in (
        ("nickname", [f"p{i}x" for i in range(40)], "gives no feature"),
        ("applicant_id", np.arange(40) * 37 % 101, "an id"),
        ("ID", [f"p{i}x" for i in range(40)], "an id"),
        ("serial", np.arange(1000, 1040), "a counter"),
    ):
        with pytest.raises(ValueError, match=f"'{name}'.*{message}.*features="):
            encoded(people.assign(**{name: cells}))
        assert encoded(people.assign(**{name: cells}), features="age").feature_names == ["intercept", "age"]
    for cell in (3, "north"):
        with pytest.warns(UserWarning, match="'site' gives no feature"):
            encoded(people.assign(site=cell))


def test_a_duplicate_column_matters_only_if_it_is_read():
    people = pd.concat([staff(), staff().rating], axis=1)
    assert encoded(people, features=["age"]).feature_names == ["intercept", "age"]
    with pytest.raises(ValueError, match="two columns named 'rating'"):
        encoded(people)


def test_features_take_a_decimal_mark():
    people = staff().assign(pay=["900", "1,100"] * 10)
    signs = [np.sign(encoded(people, features="pay", decimal=mark).features[1, 1]) for mark in ".,"]
    assert signs == [1, -1]


def test_bands_are_categories():
    people = staff().assign(age=lambda people: pd.cut(people.age, [0, 24, 100]))
    assert encoded(people, groups="age").group_names == ["(0, 24]", "(24, 100]"]
    assert "age=(24, 100]" in encoded(people).feature_names
    with pytest.raises(ValueError, match=r"row 5.*needs a group"):
        encoded(staff().assign(age=pd.cut(staff().age, [0, 24])), groups="age")


@pytest.mark.parametrize("positive", [None, 1, 1.0, 0, 0.0])
def test_a_label_is_matched_as_a_number(tmp_path, positive):
    people = staff().astype({"income": float})
    people.to_csv(tmp_path / "people.csv", sep=";", decimal=",")
    for data in (people, tmp_path / "people.csv"):
        assert np.array_equal(encoded(data, positive=positive).labels > 0, people.income == (positive != 0))


def test_routing_matches_its_definition():
    env = make("Routing", horizon=12, shift_every=4, max_utilisation=0.55)
    network, rates = env.network, rounds(env)[0]
    x, delay = cp.Variable(72, nonneg=True), 0
    limits = [cp.sum(cp.reshape(x, (24, 3), order="C"), axis=1) == 1]
    for rate in rates:
        loads = (network.uses * rate) @ x
        packets = cp.sum(cp.inv_pos(1 - loads / env.capacities) - 1)
        delay += (network.latencies @ loads + 12 * packets) / rate[::3].sum()
        limits.append(loads / env.capacities <= 0.55)
    assert best_cost(env) == pytest.approx(minimum(delay, limits, 1e-9), rel=1e-6)
    assert minimum(delay, limits[:1], 1e-9) < best_cost(env) - 1e-3


def test_paths_join_their_flows_ends():
    network = make("Routing", horizon=1).network
    routers = np.eye(36)
    leaving = (routers[network.links[:, 0]] - routers[network.links[:, 1]]).T @ network.uses
    assert np.array_equal(leaving.T, np.repeat(routers[network.flows[:, 0]] - routers[network.flows[:, 1]], 3, axis=0))
    assert len(np.unique(network.uses, axis=1).T) == 72


def test_an_overloaded_queue_follows_its_tangent():
    delay = Delay([[0]], [0], [10], 1)
    assert [rate * delay.value([rate], [1]) / 12 for rate in (5, 9, 12)] == pytest.approx([1, 9, 39])
    assert delay.value([0], [1]) == 0


@pytest.mark.parametrize("name", NAMES[1:])
def test_cost_families(name):
    env = make(name, horizon=5, score_regret=False)
    family, domain, f = env.problem.f, env.problem.domain, rounds(env)[0] * 2
    low, high = family.extremes(f, domain)
    for x in domain.sample(3, 0):
        steps = 1e-6 * np.eye(len(x))
        slopes = np.array([family.value(f, x + step) - family.value(f, x - step) for step in steps]).T / 2e-6
        assert family.gradient(f, x) == pytest.approx(slopes, abs=1e-6)
        assert ((low <= family.value(f, x)) & (family.value(f, x) <= high)).all()
    for part in (family, domain):
        assert type(part)(**json.loads(json.dumps(part.arguments()))) == part


def test_product_of_simplices():
    domain, rng = Simplices(3, 4), np.random.default_rng(0)
    corners = np.eye(4)[np.indices((4, 4, 4)).reshape(3, -1).T].reshape(64, 12)
    for z in rng.normal(size=(5, 12)):
        x = domain.project(z)
        assert x == pytest.approx(np.concatenate([mc.Simplex(4).project(part) for part in z.reshape(3, 4)]))
        assert domain.span(z) == pytest.approx(((corners @ z).min(), (corners @ z).max()))
        assert domain.farthest(z) == pytest.approx(((corners - z) ** 2).sum(axis=1).max())
        direction, derivative = rng.normal(size=12), np.empty(12)
        domain.formulas[1](np.positive(direction, out=derivative), z, x, np.array([4.0]))
        assert derivative == pytest.approx((domain.project(z + 1e-7 * direction) - x) / 1e-7, abs=1e-6)
    assert domain.diameter**2 == pytest.approx(domain.farthest(corners[0]))
    assert np.var(domain.sample(4000, 0), axis=0) == pytest.approx(3 / 80, rel=0.15)


@pytest.mark.parametrize("agent", ["mosp", "recoo"])
def test_other_units_give_the_same_decisions(agent):
    stocks, power, people = raw("stock_prices")[:200], raw("ercot_prices")[:200], raw("adult")[:640]
    power = power.assign(demand=np.random.default_rng(0).uniform(20, 40, 200))
    per_kilowatt = power.set_index("hour_start_utc").mul([0.1] * 8 + [1000])
    for name, first, second in (
        ("Portfolio", {"data": stocks}, {"data": stocks.set_index("date") * 100}),
        ("DataCenter", {"data": power}, {"data": per_kilowatt, "capacity": 10_000}),
        ("FairClassification", {"data": people}, {"data": people.assign(capital_gain=people.capital_gain * 100)}),
    ):
        played = [actions(make(name, score_regret=False, **options), agent) for options in (first, second)]
        assert np.ptp(played[0], axis=0).max() > 0.01
        assert played[0] == pytest.approx(played[1], abs=1e-7)


@pytest.mark.parametrize(
    ("name", "file", "declared"),
    [
        ("Portfolio", "stock_prices", {"return_range": [-0.5, 0.5]}),
        ("DataCenter", "ercot_prices", {"price_range": [-20, 500]}),
    ],
)
def test_later_prices_change_no_earlier_action_under_a_declared_range(name, file, declared):
    prices = raw(file)[:100]
    changed = prices.copy()
    changed.iloc[60:, 1] *= 1.4
    first, second = (actions(make(name, data=data, **declared), "recoo") for data in (prices, changed))
    assert np.array_equal(first[:60], second[:60]) and not np.array_equal(first, second)
