"""GTCI-EAGRU against a literal transcription of the paper's equations."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from logs import frame, wandering

import nextplace
from nextplace.data.geography import haversine_km
from nextplace.log import Log
from nextplace.models import create
from nextplace.models.contract import Training
from nextplace.models.neural import bpr, network

LOG = Log(nextplace.read(wandering()))
ROWS = np.array([9, 150, 299])
GATES = ("timestamp_gate", "distance_gate", "interval_gate")


@cache
def fitted(**settings):
    model = create("eagru", {"preset": "paper", "epochs": 1, "learning_rate": 0.05} | settings)
    model.fit(Training.on(LOG))
    return model


def step(net, h, place, time, previous):
    """One step to `place` at `time`, from the row `previous`."""
    cell, km, hours = net.cell, 0, 0
    if previous is not None:
        lat, lon, before = LOG.places.lat, LOG.places.lon, LOG.place[previous]
        km, hours = (
            haversine_km(lat[before], lon[before], lat[place], lon[place]),
            (time - LOG.time[previous]) / 3600,
        )
    local = pd.Timestamp(int(time) + 3600, unit="s")
    contexts = [
        cell.times[24 * local.weekday() + local.hour],
        math.log(1 + km) * cell.distance,
        math.log(1 + hours) * cell.interval,
    ]
    contexts = [c for c, gate in zip(contexts, GATES, strict=True) if getattr(net.settings, gate)]
    admitted = torch.zeros(10)
    if not net.settings.gated:
        admitted, contexts = sum(contexts), []
    for gate, c in zip(cell.gates, [sum(contexts)] if net.settings.merged_context else contexts, strict=True):
        admitted += (
            torch.sigmoid(gate.state.weight @ h + gate.context.weight @ c + gate.state.bias) * c
        )  # 16-18
    v = net.places.weight[int(net.vocabulary.place_numbers(place))]

    def affine(w, u, state):
        return w.weight @ v + u.weight @ state + w.weight @ admitted + w.bias

    z = torch.sigmoid(affine(cell.w_z, cell.u_z, h))  # 19
    r = torch.sigmoid(affine(cell.w_r, cell.u_r, h))  # 20
    return (1 - z) * h + z * torch.tanh(affine(cell.w_h, cell.u_h, r * h))  # 21, 15


def literal_scores(net, row):
    own, h = [None, *np.flatnonzero(LOG.user[:row] == LOG.user[row])], torch.zeros(10)
    for previous, earlier in list(pairwise(own))[-4:]:
        h = step(net, h, LOG.place[earlier], LOG.time[earlier], previous)
    user = net.users.weight[int(net.vocabulary.user_numbers(LOG.user[row]))]
    finals = [step(net, h, place, LOG.time[row], own[-1]) for place in net.vocabulary.place_code[1:]]
    return torch.stack(finals) @ user  # 22


def scores(model):
    (batch,) = model.batcher(LOG, LOG.ask_before(ROWS, True)).in_order(99)
    places = torch.arange(1, model.network.vocabulary.rows("place"))
    return model.network.scores(batch, places)[np.argsort(batch.queries)]


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"merged_context": True},
        {"gated": False},
        *({gate: False} for gate in GATES),
        dict.fromkeys(GATES, False),
    ],
    ids=str,
)
def test_the_network_is_the_papers_equations(variant):
    model = fitted(**variant)
    with torch.no_grad():
        expected = torch.stack([literal_scores(model.network, row) for row in ROWS])
    torch.testing.assert_close(scores(model), expected, atol=2e-4, rtol=1e-3)


def test_every_component_changes_the_output():
    model = create("eagru", fitted().settings.model_dump())
    model.restore(fitted().arrays())
    before = scores(model)
    for name, weight in model.network.named_parameters():
        kept = weight.data.clone()
        weight.data += 1
        assert not weight.numel() or not torch.allclose(scores(model), before, atol=1e-6), name
        weight.data.copy_(kept)


def test_scoring_in_chunks_changes_nothing(monkeypatch):
    whole = scores(fitted())
    monkeypatch.setattr(network, "CHUNK_FLOATS", 500)
    torch.testing.assert_close(scores(fitted()), whole)


def test_bpr_is_the_negative_log_of_equation_23():
    assert float(bpr(torch.tensor([[2.0, 0.5]]))) == pytest.approx(-math.log(1 / (1 + math.exp(-1.5))))


def test_the_distance_gate_helps_where_distance_drives_visits():
    random = np.random.default_rng(0)
    strides = random.choice([-2, -1, 1, 2], size=(40, 30))
    place = (np.arange(30) * 20 + strides.cumsum(axis=0)).ravel() % 600
    checkins = nextplace.read(frame(np.arange(1200) % 30, place, np.arange(1200) / 7))

    def accuracy(gate):
        settings = {
            "distance_gate": gate,
            "width": 16,
            "history": 1,
            "stride": 1,
            "epochs": 4,
            "learning_rate": 0.03,
        }
        return nextplace.evaluate(checkins, "eagru", settings=settings, time_known=True).to_frame()["acc@5"][
            "eagru"
        ]

    assert accuracy(True) > accuracy(False) + 0.15


def test_near_places_start_with_like_vectors_unless_as_published():
    rows = wandering(places=40)
    north = rows.place.astype("category").cat.codes % 2
    rows["lat"], rows["lon"] = 48 + north + np.linspace(0, 1e-4, len(rows)), 16.0
    log = Log(nextplace.read(rows))

    def likeness_within_less_across(**settings):
        model = create("eagru", {"epochs": 1, "learning_rate": 1e-9, "width": 64} | settings)
        model.fit(Training.on(log))
        vectors = torch.nn.functional.normalize(model.network.places.weight.data[1:])
        town = torch.from_numpy(model.network.vocabulary.lat[1:] > 48.5)
        likeness, together = vectors @ vectors.T, town == town[:, None]
        return likeness[together].mean() - likeness[~together].mean()

    assert likeness_within_less_across() > 0.6
    assert likeness_within_less_across(preset="paper") < 0.15
