"""MACTP against a literal transcription of the paper's equations."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from logs import START, frame, friends, rounds, wandering
from quick_settings import QUICK

import nextplace
from nextplace.data.geography import haversine_km
from nextplace.log import Log
from nextplace.models import create
from nextplace.models.contract import Training
from nextplace.models.mactp.node2vec import node2vec, random_walks
from nextplace.models.mactp.reasons import friends_reason
from nextplace.models.metrics import hits, ranks_of
from nextplace.models.neural import Vocabulary

LOG = Log(nextplace.read(wandering(), friends=friends()))
ROWS = np.array([60, 150, 151, 220, 280, 299])
PLAIN = {
    "pointer": False,
    "tie_output": False,
    "history": 500,
    "epochs": 1,
    "walks": 1,
    "popularity_prior": False,
}


@cache
def fitted(pointer=False):
    model = create("mactp", PLAIN | {"pointer": pointer})
    model.fit(Training.on(LOG))
    return model


def attention(query, vectors):
    weights = [torch.exp(query @ vector) for vector in vectors]
    return sum((w / sum(weights) * v for w, v in zip(weights, vectors, strict=True)), torch.zeros_like(query))


def point(net, row):
    local = pd.Timestamp(int(LOG.time[row]) + 60 * int(LOG.offset[row]), unit="s")
    period = 0 if local.hour < 12 else 1 if local.hour < 18 else 2
    hot = torch.cat([torch.eye(24)[local.hour], torch.eye(3)[period], torch.eye(7)[local.weekday()]])
    place = net.vocabulary.place_numbers(LOG.place[row])
    category = net.categories.weight[net.vocabulary.category[place]]
    return torch.cat([hot @ net.time.table, net.places.weight[int(place)], category])  # 1


def segment_vector(block, points):
    d = len(points[0])
    waves = [
        [(math.cos if i % 2 else math.sin)(pos / 10000 ** (2 * (i // 2) / d)) for i in range(d)]  # 8, 9
        for pos in range(len(points))
    ]
    x = torch.stack(points) + torch.tensor(waves) / math.sqrt(d)  # 10
    heads = []
    for w_q, w_k, w_v in zip(*(w.chunk(2) for w in block.query_key_value.weight.chunk(3)), strict=True):
        q, k, v = x @ w_q.T, x @ w_k.T, x @ w_v.T  # 13-15
        s = torch.exp(q @ k.T / math.sqrt(k.shape[1]))  # 11
        heads.append(s / s.sum(1, keepdim=True) @ v)  # 12, 16
    x = x + torch.cat(heads, 1) @ block.join.weight.T  # 17
    first, *_, second = block.feed_forward
    return (x + second(first(x).clamp(min=0))).mean(0)


def literal_scores(net, row):
    segments = []
    for earlier in np.flatnonzero(LOG.user[:row] == LOG.user[row]):
        if not segments or LOG.time[earlier] - LOG.time[segments[-1][0]] > 48 * 3600:
            segments.append([])
        segments[-1].append(earlier)
    *history, current = [[point(net, each) for each in segment] for segment in segments]
    user, numbers = LOG.user[row], net.vocabulary.user_numbers
    v_u, social = net.users.weight[int(numbers(user))], net.social.weight
    friend_vectors = [social[number] for number in numbers(LOG.friends[user]) if number]
    v_f = social[int(numbers(user))] + attention(
        net.settings.friend_sharpness * net.user_to_social(v_u), friend_vectors
    )  # 2-4
    states = list(net.gru(torch.stack([p for each in history for p in each]))[0]) if history else []  # 5
    p_u = attention(net.user_to_gru(v_u), states)  # 6, 7
    h_c = net.lstm(torch.stack(current))[0][-1]  # 18
    h_h = attention(
        net.lstm_to_point(h_c), [segment_vector(net.segments, each) for each in history]
    )  # 19, 20
    return (
        net.output.weights.weight @ torch.cat([v_u, v_f, p_u, h_h, h_c]) + net.output.bias.weight[:, 0]
    )  # 21


def scores(model):
    (batch,) = model.batcher(LOG, LOG.ask_before(ROWS, False)).in_order(99)
    places = torch.arange(model.network.vocabulary.rows("place"))
    return model.network.scores(batch, places)[np.argsort(batch.queries)]


@torch.no_grad()
def test_the_network_is_the_papers_equations():
    expected = torch.stack([literal_scores(fitted().network, row) for row in ROWS])
    torch.testing.assert_close(scores(fitted()), expected, atol=1e-5, rtol=1e-4)


@torch.no_grad()
def test_every_component_changes_the_output():
    model = create("mactp", PLAIN | {"pointer": True})
    model.restore(fitted(True).arrays())
    before = scores(model)
    for name, weight in model.network.named_parameters():
        kept = weight.clone()
        weight += torch.linspace(-1, 2, weight.numel()).view_as(weight).sin()
        assert not torch.allclose(scores(model), before, atol=1e-6), name
        weight.copy_(kept)


@torch.no_grad()
def test_the_pointer_moves_only_places_already_visited():
    without = create("mactp", PLAIN | {"distance": True})
    without.restore(fitted(True).arrays())
    moved = ~torch.isclose(scores(fitted(True)), scores(without))
    for row, places in zip(ROWS, moved, strict=True):
        visited = LOG.place[:row][LOG.user[:row] == LOG.user[row]]
        assert set(without.network.vocabulary.place_code[places.numpy()]) == set(visited)


@torch.no_grad()
def test_distance_lowers_a_score_by_a_power_of_the_way_from_the_last_check_in():
    without = create("mactp", PLAIN | {"pointer": True, "distance": False})
    model = create("mactp", PLAIN | {"pointer": True})
    arrays = fitted(True).arrays()
    without.restore({name: array for name, array in arrays.items() if ".distance." not in name})
    model.restore(arrays)
    model.network.distance.exponent.weight.zero_()
    model.network.distance.exponent.bias.fill_(2)
    known = model.network.vocabulary
    last = known.place_numbers(LOG.place[LOG.previous_rows(ROWS)])[:, None]
    km = haversine_km(known.lat[last], known.lon[last], known.lat[1:], known.lon[1:])
    odds = (scores(model) - scores(without))[:, 1:].exp()
    np.testing.assert_allclose(odds, (1 + km / 0.3) ** -2, rtol=0.01)


def test_distance_finds_a_near_place_that_no_move_has_shown():
    """Users stroll along a street in short steps, and few moves are made twice."""
    random = np.random.default_rng(0)
    step, user = np.divmod(np.arange(40 * 30), 40)
    strolls = random.integers(300, size=40) + random.choice([-3, -2, 2, 3, 4, 5], (30, 40)).cumsum(0)
    rows = frame(user, strolls.ravel() % 300, step + user / 100)
    found = {}
    for distance in (True, False):
        settings = {"distance": distance, "epochs": 2, "walks": 0, "place_width": 16}
        table = nextplace.evaluate(rows, ["mactp"], settings=settings).to_frame()
        found[distance] = table.loc["mactp", "acc@10"]
    assert found[True] > 0.8 and found[False] < 0.5


@pytest.mark.parametrize("pointer", [True, False])
def test_only_the_pointer_names_a_place_that_came_after_the_fit(pointer):
    predictor = nextplace.fit(rounds(), "mactp", settings={"pointer": pointer, "place_width": 16})
    predictor.update(frame(0, [50, 51, 52] * 9 + [50], 310 + 5 * np.arange(28)))
    everything = predictor.predict(user="u0", k=100).set_index("place").probability
    assert everything.index.is_unique and everything.sum() <= 1
    assert (everything.index[0] == "p51") == ({"p50", "p51", "p52"} < set(everything.index)) == pointer
    assert "p51" not in set(predictor.predict(user="u1", k=100).place)
    assert "p51" not in set(predictor.predict(user="u0", k=100, new_only=True).place)
    assert "p51" not in set(predictor.predict(user="u0", k=100, as_of=START + pd.Timedelta(hours=312)).place)
    among = predictor.predict(user="u0", among=["p52", "p1"]).set_index("place").probability
    assert dict(among) == pytest.approx(dict(everything[everything.index.isin(["p52", "p1"])]), rel=1e-3)


def test_the_pointer_names_the_places_of_a_raw_history_whoever_else_has_been_there():
    predictor = nextplace.fit(rounds(), "mactp", settings={"place_width": 16})
    history = frame(99, [50, 51, 52] * 9 + [50], 310 + 5 * np.arange(28))
    before = predictor.predict(history=history, k=3, explain=True)
    predictor.update(frame(1, [51], [400]))
    assert before.place[0] == "p51" and before.reason[0].startswith("came here on")
    pd.testing.assert_frame_equal(predictor.predict(history=history, k=3, explain=True), before)
    assert predictor.predict(history=history, here=(48.5, 16.4), k=100).place.str.match(r"p\d+$").all()


@pytest.mark.parametrize("name", ["mactp", "eagru"])
def test_a_moved_place_keeps_its_position_until_a_refit(name):
    predictor = nextplace.fit(rounds(), name, settings=QUICK[name])
    before = predictor.predict(user="u0").probability
    predictor.update(places=pd.DataFrame({"place": ["p2"], "lat": [48.5], "lon": [16.9]}))
    pd.testing.assert_series_equal(predictor.predict(user="u0").probability, before)


@pytest.mark.parametrize("pointer", [True, False])
def test_a_refit_that_switches_the_pointer_takes_the_defaults_that_go_with_it(pointer):
    kept = {"place_width": 16, "walks": 0}
    before = nextplace.fit(rounds(3, 12), "mactp", settings=kept | {"pointer": not pointer, "epochs": 1})
    assert nextplace.fit(before, settings={"pointer": not pointer}).model.settings == before.model.settings
    after = nextplace.fit(before, settings={"pointer": str(pointer).lower(), "epochs": 2})
    assert after.model.settings == create("mactp", kept | {"pointer": pointer, "epochs": 2}).settings


def test_the_paper_preset_has_the_published_sizes():
    model = create("mactp", {"preset": "paper"})
    net = model.network_type(model.settings, Vocabulary.of(Training.on(LOG)))
    assert (net.lstm.input_size, net.lstm.hidden_size, net.gru.hidden_size) == (560, 560, 280)
    assert net.output.weights.embedding_dim == 40 + 40 + 280 + 560 + 560
    assert not hasattr(net, "pointer") and not hasattr(net, "distance")


def test_friends_help_where_they_drive_visits():
    """Each circle of friends has a haunt. Its quiet members have been only to the station before the test."""
    step, user = np.divmod(np.arange(64 * 8), 64)
    circle, quiet = user % 8, user >= 40
    rows = frame(user, np.where(step % 2, 1 + circle, 0), step + user / 100)[~quiet | (step // 2 == 1)]
    pairs = [(f"u{a}", f"u{b}") for a in range(64) for b in range(a % 8, min(a, 40), 8)]
    checkins = nextplace.read(rows, friends=pd.DataFrame(pairs, columns=["user", "friend"]))
    tested = np.isin(checkins.users, [f"u{n}" for n in range(40, 64)])[checkins.user_code]
    tested &= checkins.previous_rows() >= 0
    log, cases, accuracy = Log(checkins), np.flatnonzero(tested), {}
    for social in (True, False):
        model = create(
            "mactp", {"social": social, "pointer": False, "history": 1, "stride": 1, "place_width": 16}
        )
        model.fit(Training.on(Log(checkins.select(~tested))))
        lists = model.rank(log, log.ask_before(cases, False), 1).place
        accuracy[social] = hits(ranks_of(log.place[cases], lists), 1).mean()
    assert accuracy[True] > 0.7 and accuracy[False] < 0.4


def test_reasons_name_trips_and_friends():
    checkins = nextplace.read(wandering(places=60), friends=friends())
    predictor = nextplace.fit(checkins, "mactp", settings=QUICK["mactp"])
    reasons = predictor.predict(user="u1", k=20, explain=True).reason
    assert not reasons.str.contains("friends").any()
    predictor.model.network.log_friend_sharpness += 15
    assert (
        predictor.predict(user="u1", explain=True).reason.str.contains(r"attended to: u[02] \(100%\)$").all()
    )
    assert reasons.str.contains(r"came here on the trip of 2024-03-\d\d \(\d+% of attention\)").any()
    new = predictor.predict(user="u1", new_only=True, explain=True).reason
    assert len(new) and new.str.startswith("expected after ").all()
    assert set(predictor.predict(user="nobody", explain=True).reason) == {"popular with everyone"}


@pytest.mark.parametrize(
    ("weights", "named"),
    [
        ([1.0], ""),
        ([0.6, 0.4], ""),
        ([0.1, 0.9], "b (90%)"),
        ([0.04, *[0.01] * 96], ""),
        ([0.3, 0.5, *[0.02] * 10], "b (50%), a (30%)"),
    ],
)
def test_only_a_friend_who_stands_out_is_named(weights, named):
    codes, ids = np.append(np.arange(len(weights)), [-1] * 9), np.array(["a", "b", *["other"] * 99])
    assert friends_reason(codes, [*weights, *[0] * 9], ids).partition(": ")[2] == named


def test_the_pointer_names_what_followed_the_last_place_before():
    """Each user repeats a round of the same places, in an order of their own that no weight has seen."""
    random = np.random.default_rng(0)
    place = np.concatenate([np.tile(random.permutation(8), 3) for _ in range(30)])
    log = Log(nextplace.read(frame(np.arange(720) // 24, place, np.arange(720))))
    model = create("mactp", QUICK["mactp"] | {"history": 24, "walks": 0})
    model.fit(Training.on(Log(log.checkins().select(np.arange(480)))))
    cases = np.flatnonzero((np.arange(720) >= 480) & (np.arange(720) % 24 > 8))
    assert (model.rank(log, log.ask_before(cases, False), 1).place[:, 0] == log.place[cases]).mean() > 0.8


def test_node2vec_is_the_start_and_a_table_can_be_spared_decay():
    def lengths(**settings):
        model = create("mactp", QUICK["mactp"] | {"epochs": 1, "final_training": "none"} | settings)
        model.fit(Training.on(LOG))
        return [
            table.weight[1:].detach().norm(dim=1) for table in (model.network.social, model.network.places)
        ]

    social, _ = lengths(learning_rate=1e-9)
    torch.testing.assert_close(social, torch.ones(8))
    for exempt, spared in {"none": [False, False], "social": [True, False], "all": [True, True]}.items():
        assert [each.median() > 0.9 for each in lengths(weight_decay=50, decay_exempt=exempt)] == spared


def test_without_the_pointer_other_defaults_hold():
    own = create("mactp", {"pointer": "false", "epochs": 2}).settings
    assert own.epochs == 2 and own.weight_decay == own.WITHOUT_POINTER["weight_decay"]
    assert create("mactp", {"preset": "paper"}).settings.weight_decay == own.PAPER["weight_decay"]


@pytest.mark.parametrize(("p", "q"), [(1, 1), (4, 0.5)])
def test_walks_follow_weights_and_the_second_order_bias(p, q):
    edges = np.array([(0, 1), (0, 2), (1, 2), (1, 3), (3, 1)])
    paths = random_walks(edges, 5, 20_000, 3, p, q, np.random.default_rng(0))
    onward = np.bincount(paths[(paths[:, 0] == 0) & (paths[:, 1] == 1), 2], minlength=5)
    expected = np.array([1 / p, 0, 1, 2 / q, 0])
    np.testing.assert_allclose(onward / onward.sum(), expected / expected.sum(), atol=0.02)


def test_node2vec_separates_communities():
    clique = np.array([(a, b) for a in range(6) for b in range(a)])
    vectors = node2vec(np.concatenate([clique, clique + 6, [(0, 6)]]), 13, 8, 20, 16, 1, 0.5, seed=0)
    alike = vectors @ vectors.T
    assert alike[1:6, 1:6].min() > alike[1:6, 7:12].max()
    assert not vectors[12].any()
