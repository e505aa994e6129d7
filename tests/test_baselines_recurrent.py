"""What makes RNN-Short, RNN-Long, DeepMove, PLSPL, STGN and ARNN the models that they are named after."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from baseline_bench import ROWS, Bench, same
from logs import frame
from torch import nn

import nextplace
from nextplace.models.baselines.metapaths import frequent_neighbours, meta_paths
from nextplace.models.baselines.stgn import StgnCell

TWO_SESSIONS = [0, 1, 2, 168, 169]


def test_only_the_long_rnn_reads_the_previous_session():
    short, long = Bench("rnn-short"), Bench("rnn-long")
    assert torch.equal(short([0, 1, 2, 3, 4], TWO_SESSIONS), short([5, 6, 7, 3, 4], TWO_SESSIONS))
    assert not same(long([0, 1, 2, 3, 4], TWO_SESSIONS), long([5, 6, 7, 3, 4], TWO_SESSIONS))


@pytest.mark.parametrize(("days_before", "read"), [(29.9, True), (30.1, False)])
def test_the_long_rnn_reads_thirty_days_before_the_session(days_before, read):
    long, hours = Bench("rnn-long"), [-24 * days_before, 0, 40]
    assert same(long([0, 1, 2], hours), long([5, 1, 2], hours)) != read


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_the_two_rnns_agree_on_a_first_session_and_ignore_user_and_position(cell):
    short, long = Bench("rnn-short", cell=cell), Bench("rnn-long", cell=cell)
    long.network.load_state_dict(short.network.state_dict())
    batch = short.batch([0, 1, 2])
    elsewhere = replace(batch, user=batch.user + 1, point=-batch.point, gap_km=batch.gap_km + 9)
    assert same(short.score(batch), long.score(batch))
    assert same(short.score(batch), short.score(elsewhere)) and same(long.score(batch), long.score(elsewhere))


@pytest.mark.parametrize(("memory", "remembered"), [("sequential", [0, 1, 2]), ("averaged", [9, 10, 11])])
def test_deepmove_attends_over_earlier_sessions_alone(memory, remembered):
    bench = Bench("deepmove", memory=memory)
    state, context, weights = bench.network.attend_to_history(bench.batch([0, 1, 2, 3, 4], TWO_SESSIONS))
    assert weights[0].nonzero()[:, 0].tolist() == remembered  # steps, or the slots of 9:00 to 11:00
    assert float(weights.sum()) == pytest.approx(1)
    other_state, other_context, _ = bench.network.attend_to_history(
        bench.batch([5, 6, 7, 3, 4], TWO_SESSIONS)
    )
    assert same(state, other_state) and not same(context, other_context)
    assert not bench.network.attend_to_history(bench.batch([0, 1]))[1].any()


def test_only_the_sequential_deepmove_minds_the_order_of_history():
    plain = [0, 1, 2, 3], [0, 24, 25, 500]
    shuffled = [2, 1, 0, 3], [1, 24, 48, 500]  # each place keeps its time slot
    doubled = [0, 1, 2, 0, 1, 2, 3], [0, 24, 25, 168, 192, 193, 500]
    averaged, sequential = Bench("deepmove", memory="averaged"), Bench("deepmove")
    assert same(averaged(*plain), averaged(*shuffled)) and same(averaged(*plain), averaged(*doubled))
    assert not same(sequential(*plain), sequential(*shuffled))


def plspl_with(alpha, beta):
    bench = Bench("plspl")
    bench.network.leanings.weight[1] = torch.tensor([alpha, beta]) - 0.25
    return bench


def test_plspl_mixes_with_weights_that_sum_to_one():
    mixture = plspl_with(1.5, -0.2).network.mixture(torch.tensor([1, 2]))
    assert same(mixture, torch.tensor([[1.5, -0.2, -0.3], [0.25, 0.25, 0.5]]))
    without_categories = Bench("plspl", ROWS.drop(columns="category")).network
    assert without_categories.mixture(torch.tensor([1])).tolist() == [[0.5, 0.5]]


def test_the_long_term_branch_of_plspl_ignores_the_session_and_the_order():
    bench, hours = plspl_with(0, 0), [0, 168, 500, 501]  # the first two share their hour and weekday
    assert same(bench([0, 1, 2, 3], hours), bench([1, 0, 7, 8], hours))
    assert not same(bench([0, 1, 2, 3], hours), bench([0, 5, 2, 3], hours))


def test_the_category_branch_of_plspl_sees_only_categories():
    bench = plspl_with(0, 1)
    assert same(bench([0, 1]), bench([4, 9])) and not same(bench([0, 1]), bench([0, 2]))


def test_one_user_does_not_move_the_mixture_of_another():
    bench = Bench("plspl")
    bench.network.requires_grad_().loss(
        bench.batch([0, 1], user=2), torch.tensor([3]), bench.trainset
    ).backward()
    assert bench.network.leanings.weight.grad.any(1).nonzero().tolist() == [[2]]


def test_a_longer_gap_never_opens_the_short_term_gates_of_a_trained_stgn():
    cell = nextplace.fit(ROWS, model="stgn", settings={"epochs": 5, "learning_rate": 0.3}).model.network.cell
    place, gaps = torch.randn(1, cell.from_input.in_features), torch.linspace(0, 8, 20)[:, None]
    for gate in (cell.t1, cell.d1):
        assert (gate.gap <= 0).all() and (gate(place, gaps).diff(dim=0) <= 1e-7).all()


@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("gate", ["t1", "d1", "t2", "d2"])
@torch.no_grad()
def test_the_first_gates_of_stgn_feed_the_output_and_the_second_the_memory(gate, coupled):
    cell, (h, c, x), gap = StgnCell(4, 4, coupled), torch.randn(3, 2, 4), torch.ones(2, 1)
    before = cell(h, c, *cell.input_terms(x, gap, gap))
    getattr(cell, gate).gap.sub_(3)
    after = cell(h, c, *cell.input_terms(x, gap, gap))
    assert list(map(torch.equal, before, after)) == [gate[1] == "2", gate[1] == "1"]


@torch.no_grad()
def test_stgn_with_open_gates_is_an_lstm():
    cell, lstm, (h, c, x), gap = (
        StgnCell(4, 4, False),
        nn.LSTMCell(4, 4),
        torch.randn(3, 2, 4),
        torch.ones(2, 1),
    )
    for gate in (cell.t1, cell.t2, cell.d1, cell.d2):
        gate.place.bias.fill_(50)
    cell.from_gaps.weight.zero_()
    order = torch.arange(16).view(4, 4)[[0, 2, 3, 1]].flatten()  # PyTorch has the forget gate second
    cell.from_input.load_state_dict(
        {"weight": lstm.weight_ih[order], "bias": (lstm.bias_ih + lstm.bias_hh)[order]}
    )
    cell.from_state.weight.copy_(lstm.weight_hh[order])
    assert all(map(same, cell(h, c, *cell.input_terms(x, gap, gap)), lstm(x, (h, c))))


def test_each_meta_path_finds_its_own_neighbours_and_held_out_visits_link_nothing():
    # 0 and 1 are close, 0 and 100 share a category, 100 and 202 share a visitor, and 303 has no link.
    rows = frame([0, 1, 2, 2, 3, 0], [0, 1, 100, 202, 303, 303], range(6))
    bench = Bench("arnn", rows, held_out=1)
    paths = meta_paths(bench.trainset, bench.vocabulary)
    for path, linked in {"nearby": (0, 1), "category": (0, 100), "user": (100, 202)}.items():
        met = frequent_neighbours([paths[path]], bench.trainset.places, np.random.default_rng(0))
        one, other = map(bench.number, linked)
        assert set(zip(*met, strict=True)) == {(one, other), (other, one)}
    assert not bench.network.neighbours.lists[bench.number(303)].any()


def test_arnn_reads_the_neighbours_of_its_input_in_any_order_and_no_other_place():
    bench = Bench("arnn", neighbours=3)
    table, row = bench.network.inputs.places.weight, bench.network.neighbours.lists[bench.number(0)]
    before = bench([0])
    row.copy_(row.flip(0))
    table[sorted(set(range(1, 13)) - {bench.number(0), *row.tolist()})] += 1
    assert same(bench([0]), before)
    table[row[0]] += 1
    assert not same(bench([0]), before)
