"""What makes ST-RNN, GeoSAN, DRCF and CARA the models that they are named after."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from baseline_bench import Bench, same

from nextplace.data.geography import points_km
from nextplace.models.baselines import cara, strnn
from nextplace.models.baselines.geosan import importance
from nextplace.models.baselines.tiles import quadkeys
from nextplace.models.neural import Clock


@pytest.mark.parametrize("knots", [strnn.HOUR_KNOTS, strnn.KM_KNOTS])
def test_strnn_blends_the_matrices_of_two_knots(knots):
    transitions = strnn.Transitions(knots, 3)

    def matrix(gap):
        return transitions(torch.full((3,), float(gap)), torch.eye(3)).T

    for j, (low, high) in enumerate(pairwise(knots)):
        assert same(matrix(low), transitions.matrices[j])
        assert same(matrix((low + high) / 2), transitions.matrices[j : j + 2].mean(0))
    assert same(matrix(9999), transitions.matrices[-1])


def test_strnn_tells_twins_apart_by_distance_alone():
    bench = Bench("strnn")
    near, far = bench.number(2), bench.number(11)
    bench.network.places.weight[far] = bench.network.places.weight[near]
    assert not same(*bench([0, 1])[[near - 1, far - 1]])
    bench.network.distance.matrices[1:] = bench.network.distance.matrices[0]
    assert same(*bench([0, 1])[[near - 1, far - 1]])


def test_strnn_equals_its_recursion_written_out():
    bench, hours = Bench("strnn", window_hours=6), [0, 1, 3, 8, 9.5, 17, 30, 37, 44, 46, 52, 53]
    net, batch = bench.network, bench.batch(range(12), hours)
    net.start.normal_()
    places = batch.place[0]

    def state(time, place, known, depth):
        if not known or depth > strnn.DEPTH:
            return net.start
        anchor = int(np.argmin(np.abs(np.array(hours[:known]) - (time - 6))))
        km = net.km(net.place_point[place][None], places[None, anchor:known])[0]
        aged = net.time(time - torch.tensor(hours[anchor:known]), net.vectors(places[anchor:known]))
        carried = state(hours[anchor], places[anchor], anchor, depth + 1)
        return torch.sigmoid(net.distance(km, aged).sum(0) + net.recurrence(carried))

    asked = hours[-1] + float(batch.target_gap_hours)
    expected = [
        (state(asked, v, 12, 0) + net.users.weight[1]) @ net.vectors(torch.tensor(v)) for v in range(1, 13)
    ]
    assert same(bench.score(batch)[0], torch.stack(expected))


def points(lat, lon):
    return torch.from_numpy(points_km(np.array(lat), np.array(lon))).float()


def test_quadkeys_follow_the_tile_system():
    # Column 3 and row 5 of level 3 span 45 W to 0, and 41 S to 66.5 S.
    assert quadkeys(points([-50.0], [-20.0]), level=3).item() == int("213", 4)


def test_places_in_one_tile_share_their_geography():
    vectors = Bench("geosan").network.geography(points([48.2, 48.20001, 48.21, np.nan], [16.37] * 4))
    assert torch.equal(vectors[0], vectors[1]) and not same(vectors[0], vectors[2]) and not vectors[3].any()


def test_geosan_weighs_hard_negatives_most_unless_the_temperature_is_high():
    scores, uniform = torch.tensor([[0.0, 1, 2, 3]]), torch.zeros(1, 4)
    assert (importance(scores, uniform, 1).diff() > 0).all()
    assert same(importance(scores, uniform, 1e7), torch.full((1, 4), 0.25))
    assert (importance(uniform, scores, 1).diff() < 0).all()


@pytest.mark.parametrize("sampler", ["uniform", "popular"])
def test_geosan_draws_negatives_from_the_places_nearest_to_the_answer(sampler):
    bench = Bench("geosan", nearest=4, negatives=200, sampler=sampler)
    drawn, _ = bench.network.nearby_negatives(torch.tensor([bench.number(5), bench.number(0)]))
    assert set(drawn[0].tolist()) == set(map(bench.number, [3, 4, 6, 7]))
    assert set(drawn[1].tolist()) == set(map(bench.number, [1, 2, 3, 4]))


def test_drcf_reads_the_order_of_the_last_five_places_and_nothing_else():
    bench = Bench("drcf")
    batch = bench.batch([0, 1, 2, 3, 4, 5])
    moved = replace(batch, point=-batch.point, clock=Clock(batch.clock.seconds + 9999))
    assert same(bench.score(batch), bench.score(moved))
    assert same(bench([0, 1, 2, 3, 4, 5]), bench([9, 8, 1, 2, 3, 4, 5], np.arange(7) * 50))
    assert not same(bench([0, 1, 2, 3, 4, 5]), bench([0, 2, 1, 3, 4, 5]))


def test_the_factorisation_of_drcf_is_a_dot_product_beside_an_elementwise_one():
    bench = Bench("drcf")
    net, batch = bench.network, bench.batch([0, 1, 2])
    net.output.weight.zero_()[0, 0] = 2
    recent, lasting = net.towers[1](batch)
    expected = 2 * net.towers[1].candidates.weight[1:] @ (recent + lasting).flatten() + net.output.bias
    assert same(bench.score(batch)[0], expected)

    net.output.weight.zero_()[0, 1 : 1 + net.settings.width] = 1
    assert bench.score(batch).std() > 1e-4
    net.towers[0].users.weight[1] = 0
    assert bench.score(batch).unique().numel() == 1


@torch.no_grad()
def test_the_gaps_of_cara_act_only_on_the_previous_state():
    torch.manual_seed(0)
    cell, (h, x, e), short, long = (
        cara.CaraCell(6),
        0.3 * torch.randn(3, 1, 6),
        torch.zeros(1, 1),
        torch.ones(1, 1),
    )
    for dt, dg in ((long, short), (short, long)):
        assert torch.equal(cell(0 * h, x, e, dt, dg), cell(0 * h, x, e, short, short))
        assert not same(cell(h, x, e, dt, dg), cell(h, x, e, short, short))


@torch.no_grad()
def test_cara_without_context_is_a_gru_with_hard_gates():
    cell, (h, x), gap = cara.CaraCell(6), 2 * torch.randn(2, 5, 6), torch.ones(5, 1)
    cell.w_t.bias.fill_(50)
    cell.w_g.bias.fill_(50)
    z = (0.2 * (cell.w_z(x) + cell.u_z(h)) + 0.5).clamp(0, 1)
    r = (0.2 * (cell.w_r(x) + cell.u_r(h)) + 0.5).clamp(0, 1)
    assert same(cell(h, x, 0 * x, gap, gap), z * h + (1 - z) * torch.tanh(cell.w_h(x) + cell.u_h(r * h)))


def test_cara_tells_twins_apart_by_their_own_distances():
    bench = Bench("cara", start_std=1)
    near, far = bench.number(2), bench.number(11)
    bench.network.places.weight[far] = bench.network.places.weight[near]
    assert not same(*bench([0, 1])[[near - 1, far - 1]])


def test_the_default_loss_estimates_the_whole_softmax():
    bench = Bench("drcf", negatives=8000, start_std=1)
    batch, answer = bench.batch([0, 1]), torch.tensor([bench.number(2)])
    whole = torch.nn.functional.cross_entropy(bench.score(batch), answer - 1)
    assert float(bench.network.loss(batch, answer, bench.trainset)) == pytest.approx(float(whole), abs=0.03)
