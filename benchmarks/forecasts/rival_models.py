"""The rivals' forecasts. `rivals.py` runs this in their own environment: TASK QUESTIONS.npz ANSWERS.npz.

Every feature comes from the rows before a case's moment. Times are on a clock that stops during outages.
"""

import sys
from pathlib import Path

import numpy as np

DAY = 86_400
SCALES = (2, 8, 30, 90)
SCORED_SPANS = (DAY // 24, DAY, 7 * DAY)
POPULAR, DEPTH, MOST_ROWS = 20, 100, 400_000
SETTINGS = {"learning_rate": 0.05, "min_data_in_leaf": 200, "num_threads": 1, "seed": 0, "verbose": -1}


def boosted(objective, features, labels, start=None):
    import lightgbm

    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[:MOST_ROWS])
    data = lightgbm.Dataset(features[rows], labels[rows], init_score=None if start is None else start[rows])
    return lightgbm.train(SETTINGS | {"objective": objective}, data, num_boost_round=200)


def moments(given, part):
    """For each moment: its cases, how many rows came before it, and those rows' ages in days."""
    for moment in np.unique(given[f"{part}_moment"]):
        cases = np.flatnonzero(given[f"{part}_moment"] == moment)
        seen = np.searchsorted(given["time"], moment)
        yield cases, seen, (given[f"{part}_clock"][cases[0]] - given["clock"][:seen]) / DAY


def history(key, age, size):
    """[size, 7]: counts that fade over each of SCALES, the plain count, recency and age."""
    latest, first = np.full((2, size), np.nan)
    latest[key], first[key[::-1]] = age, age[::-1]
    counts = [np.bincount(key, np.exp(-age / scale), size) for scale in (*SCALES, np.inf)]
    return np.column_stack([*counts, latest, first]).astype(np.float32)


def own_pairs(given, part, cases, seen):
    """The rows of these cases' users, and each row's pair of case and place."""
    case_of = np.full(given["user"].max() + 1, -1)
    case_of[given[f"{part}_subject"][cases]] = cases
    rows = np.flatnonzero(case_of[given["user"][:seen]] >= 0)
    return rows, case_of[given["user"][rows]] << 32 | given["place"][rows]


def pair_features(given, part):
    """A user's candidates are their own places and the most popular of the moment."""
    user, place = given["user"], given["place"]
    for cases, seen, age in moments(given, part):
        users, places = (history(key[:seen], age, key.max() + 1) for key in (user, place))
        rows, own = own_pairs(given, part, cases, seen)
        popular = np.argsort(-places[:, 1])[:POPULAR]
        pairs = np.union1d(own, cases[:, None] << 32 | popular)
        of_pair = history(np.searchsorted(pairs, own), age[rows], len(pairs))
        yield (
            pairs,
            np.hstack([of_pair, users[given[f"{part}_subject"][pairs >> 32]], places[pairs & 0xFFFFFFFF]]),
        )


def customers(given, part, cases, seen, age):
    """BG/NBD's summary of each pair in whole days: repeat days, first to last, and first to now."""
    rows, own = own_pairs(given, part, cases, seen)
    pairs, pair = np.unique(own, return_inverse=True)
    days = np.unique(pair << 32 | age[rows].astype(np.int64))
    size = np.bincount(days >> 32)
    last, first = days[np.cumsum(size) - size] & 0xFFFFFFFF, days[np.cumsum(size) - 1] & 0xFFFFFFFF
    return pairs, np.array([size - 1, first - last, first + 0.5])


def bg_nbd(given):
    from lifetimes import BetaGeoFitter

    *_, latest = moments(given, "train")
    summary, weights = np.unique(customers(given, "train", *latest)[1], axis=1, return_counts=True)
    fitter = BetaGeoFitter(penalizer_coef=1e-6).fit(*summary, weights=weights)
    pairs, (frequency, recency, age) = joined(
        (customers(given, "test", *each) for each in moments(given, "test")), -1
    )
    # Customers leave only at a visit, so for one still alive the first visit follows the rate's posterior.
    r, alpha = fitter.params_[["r", "alpha"]]
    stays_away = ((alpha + age) / (alpha + age + given["horizon"] / DAY)) ** (r + frequency)
    return pairs, fitter.conditional_probability_alive(frequency, recency, age) * (1 - stays_away)


def lists(pairs, chance, cases):
    """[cases, DEPTH]: each case's likeliest places and their chances."""
    order = np.lexsort((-chance, pairs >> 32))
    case, place, chance = pairs[order] >> 32, pairs[order] & 0xFFFFFFFF, chance[order]
    rank = np.arange(len(case)) - np.searchsorted(case, case)
    places, chances, kept = (
        np.full((cases, DEPTH), -1, np.int32),
        np.zeros((cases, DEPTH), np.float32),
        rank < DEPTH,
    )
    places[case[kept], rank[kept]], chances[case[kept], rank[kept]] = place[kept], chance[kept]
    return places, chances


def horizon(given):
    pairs, features = joined(pair_features(given, "train"))
    model = boosted("binary", features, np.isin(pairs, given["train_visited"]))
    pairs, features = joined(pair_features(given, "test"))
    cases = len(given["test_moment"])
    return {
        "counts, 30 days": lists(pairs, -np.expm1(-features[:, 2] * given["horizon"] / DAY / 30), cases),
        "BG/NBD": lists(*bg_nbd(given), cases),
        "LightGBM": lists(pairs, model.predict(features), cases),
    }


def user_features(given, part):
    """The user's history, their local time, and how often they check in at about this time of day."""
    user, size = given["user"], given["user"].max() + 1
    for cases, seen, age in moments(given, part):
        asked, moment = given[f"{part}_subject"][cases], given[f"{part}_moment"][cases[0]]
        offset = np.zeros(size)
        offset[user[:seen]] = given["offset"][:seen] * 60.0
        local, ahead = (moment + offset[asked]) / DAY, (given["time"][:seen] - moment) % DAY / 3600
        weight = np.exp(-age / SCALES[-1])
        soon = [np.bincount(user[:seen], weight * (ahead < hours), size)[asked] for hours in (1, 3, 8)]
        days = np.unique(user[:seen].astype(np.int64) << 32 | age.astype(np.int64))
        active = [np.bincount(days >> 32, np.exp(-(days & 0xFFFFFFFF) / s), size)[asked] for s in SCALES[1:]]
        own = history(user[:seen], age, size)[asked]
        yield (np.column_stack([own, *active, *soon, local % 1, local % 7]),)


def when(given):
    """A classifier for each of the scored spans. A discrete-time hazard shares out the chances between them.

    The hazard has a row for each interval that a wait reached, and that was watched to its end.
    """
    (train,), (test,) = (joined(user_features(given, part)) for part in ("train", "test"))
    edges, wait, watched = given["edges"], given["train_wait"], given["train_watched"]
    back = np.where(given["train_ended"], wait, np.inf)
    case, interval = np.nonzero((wait[:, None] >= edges[:-1]) & (watched[:, None] >= edges[1:]))
    model = boosted("binary", np.column_stack([train[case], interval]), back[case] < edges[interval + 1])
    asked = (np.column_stack([test, np.full(len(test), at)]) for at in range(len(edges) - 1))
    hazard = -np.log1p(-np.column_stack([model.predict(each) for each in asked]))
    first = 0
    for span in SCORED_SPANS:
        stop, clear = np.searchsorted(edges, span), watched >= span
        chance = boosted("binary", train[clear], back[clear] < span).predict(test)
        wanted = (-np.log1p(-chance) - hazard[:, :first].sum(axis=1)).clip(1e-6)
        hazard[:, first:stop] *= (wanted / hazard[:, first:stop].sum(axis=1))[:, None]
        first = stop
    return {"LightGBM": (hazard,)}


def day_features(given, part):
    """The first three columns are the plain forecasts: last week's, a fading rate, and that by weekday.

    Features that betray the moment, such as the log's trend, are left out. The trees overfit them.
    """
    place, time = given["place"], given["time"]
    size, weekday = place.max() + 1, (time + 60 * given["offset"].astype(np.int64)) // DAY % 7
    by_place = np.sort(place.astype(np.int64) << 32 | time)
    for cases, seen, age in moments(given, part):
        asked, start = (given[f"{part}_{name}"][cases] for name in ("subject", "start"))
        moment, day = (
            given[f"{part}_moment"][cases[0]],
            (start + 60 * given[f"{part}_offset"][cases]) // DAY % 7,
        )
        scales = np.array([*SCALES, 14])
        counts = np.column_stack([np.bincount(place[:seen], np.exp(-age / scale), size) for scale in scales])
        rates = counts / (scales * -np.expm1(-age[0] / scales))
        days = np.bincount(place[:seen] * 7 + weekday[:seen], np.exp(-age / SCALES[-1]), size * 7).reshape(
            size, 7
        )
        usual = days.sum(axis=0) / days.sum()
        profile = 7 * (days[asked, day] + 20 * usual[day]) / (days.sum(axis=1)[asked] + 20)
        earlier = start - 7 * DAY * -((moment - start - DAY) // (7 * DAY))  # the latest such day that is over
        before, after = (np.searchsorted(by_place, asked << 32 | earlier + later) for later in (0, DAY))
        own, rate = history(place[:seen], age, size)[asked], rates[asked, -1]
        last_week = np.maximum(after - before, own[:, 4] / age[0])  # so that no visit is ruled out
        relative = rates[asked, :-1] / rate[:, None].clip(1e-9)
        plain = last_week, rate, rate * profile
        yield (np.column_stack([*plain, relative, profile, own[:, 5]]),)


def footfall(given):
    (train,), (test,) = (joined(day_features(given, part)) for part in ("train", "test"))
    model = boosted("poisson", train, given["train_visits"], np.log(train[:, 2] + 0.01))
    plain = zip(("last week", "rate, 14 days", "rate by weekday"), test.T, strict=False)
    return {name: (visits,) for name, visits in plain} | {
        "LightGBM": (model.predict(test) * (test[:, 2] + 0.01),)
    }


def joined(parts, axis=0):
    return [np.concatenate(column, axis) for column in zip(*parts, strict=True)]


if __name__ == "__main__":
    task, questions, answers = sys.argv[1:]
    found = {each.__name__: each for each in (horizon, when, footfall)}[task](dict(np.load(questions)))
    with Path(answers).open("wb") as file:
        np.savez(
            file, **{f"{name}|{at}": part for name, parts in found.items() for at, part in enumerate(parts)}
        )
