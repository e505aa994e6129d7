"""The batcher, trainer and base model that the neural models share."""

import json
import os
import shutil
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from logs import frame, friends, rounds, wandering
from quick_settings import QUICK

import nextplace
from nextplace import NextplaceError
from nextplace.data.geography import haversine_km
from nextplace.log import NO_TIME, Log
from nextplace.models import create
from nextplace.models.contract import EVERYWHERE, Training
from nextplace.models.neural import Clock, Trainset, Vocabulary, hardware, trainer
from nextplace.models.neural.batches import Batcher
from nextplace.models.neural.negatives import NegativeSampler
from nextplace.models.neural.padding import pad_runs
from nextplace.models.neural.ranking import RankingBuilder
from nextplace.models.neural.validation import Validation

FIXTURES = Path(__file__).parent / "fixtures"
SAVED_ARRAYS = json.loads((FIXTURES / "format-1-neural-arrays.json").read_text())
CHECKINS = nextplace.read(wandering(), friends=friends())
LOG = Log(CHECKINS)
EVERY_QUERY = LOG.ask_before(np.arange(len(LOG)), True)


def fit(name="mactp", training=None, **settings):
    model = create(name, QUICK[name] | settings)
    model.fit(training or Training.on(LOG))
    return model


fitted = cache(fit)


def assert_same_weights(one, other):
    assert one.arrays().keys() == other.arrays().keys()
    for name, array in one.arrays().items():
        if not name.endswith("_code"):
            np.testing.assert_array_equal(array, other.arrays()[name], name)


def test_the_clock_agrees_with_the_calendar():
    times = wandering().time.dt.tz_localize(None) - np.arange(300) * np.timedelta64(73, "D")
    clock = Clock(torch.tensor(times.dt.as_unit("s").astype("int64").to_numpy()))
    assert clock.hour.tolist() == times.dt.hour.tolist()
    assert clock.weekday.tolist() == times.dt.day_of_week.tolist()
    assert (clock.month + 1).tolist() == times.dt.month.tolist()


def test_each_target_sees_the_end_of_its_own_history_and_many_share_a_window():
    model, served, windows = fitted(), [], 0
    for batch in model.batcher(LOG, EVERY_QUERY).shuffled(50, np.random.default_rng(0)):
        windows += len(batch.user)
        for query, window, last in zip(batch.queries, batch.window, batch.last, strict=True):
            history = EVERY_QUERY.history.place[EVERY_QUERY.start[query] : EVERY_QUERY.stop[query]]
            seen = model.network.vocabulary.place_code[batch.place[window, : last + 1].numpy()]
            assert min(8, len(history)) <= len(seen) < 16
            assert list(seen) == list(history[-len(seen) :])
            served.append(query)
    assert sorted(served) == list(np.flatnonzero(EVERY_QUERY.stop > EVERY_QUERY.start))
    assert windows < len(served) / 5


@pytest.mark.parametrize("name", ["mactp", "eagru"])
def test_padding_and_company_change_nothing(name):
    together = fitted(name).rank(LOG, EVERY_QUERY, 10)
    for row in range(0, len(LOG), 13):
        alone = fitted(name).rank(LOG, LOG.ask_before(np.array([row]), True), 10)
        assert list(alone.place[0]) == list(together.place[row])
        np.testing.assert_allclose(alone.probability[0], together.probability[row], rtol=1e-4)


def test_without_a_target_time_the_gap_is_the_users_median():
    times = LOG.time[LOG.user == 1]
    (batch,) = fitted().batcher(LOG, LOG.ask(np.array([1]), np.array([NO_TIME]))).in_order(1)
    assert float(batch.target_gap_hours) == pytest.approx(np.median(np.diff(times)) / 3600, abs=1e-3)


def test_candidate_distances_are_haversine():
    network = fitted().network
    lat, lon = network.vocabulary.lat, network.vocabulary.lon
    km = network.km(network.place_point[1:2], torch.arange(1, len(lat))[None])
    np.testing.assert_allclose(km[0], haversine_km(lat[1], lon[1], lat[1:], lon[1:]), atol=2e-3)


def test_ties_go_to_the_lower_tiebreak():
    vocabulary, queries = fitted().network.vocabulary, LOG.ask(np.array([0]), np.array([NO_TIME]))
    codes = vocabulary.place_code[1:]
    logits = torch.tensor([-1.5, 0.0, -0.0, 2.0, -7.0]).repeat(len(codes))[None, : len(codes)]
    builder = RankingBuilder(LOG, queries, len(codes), EVERYWHERE, vocabulary)
    builder.add(np.array([0]), logits, 1)
    assert list(builder.ranking.place[0]) == list(
        codes[np.lexsort((LOG.catalogue.tiebreak[codes], -logits[0].numpy()))]
    )


def test_codes_without_rows_change_nothing():
    rows = wandering()
    extra = rows[:40].assign(user="a", place=[f"a{n}" for n in range(40)], category="a", time=rows.time.max())
    wider = nextplace.read(pd.concat([rows, extra]), friends=friends())
    training = Training.on(Log(wider.select(np.arange(len(rows)))))
    assert_same_weights(fit(training=training), fitted())


def test_a_fit_leaves_the_callers_random_state_alone_and_follows_its_seed():
    before = torch.get_rng_state()
    other = fit(training=Training.on(LOG, seed=1))
    other.restore(other.arrays())
    assert torch.equal(before, torch.get_rng_state())
    assert not torch.equal(other.network.users.weight, fitted().network.users.weight)


def test_the_sampled_softmax_estimates_the_full_one():
    network = fitted().network
    batch = next(fitted().batcher(LOG, EVERY_QUERY).in_order(4))
    answer = torch.tensor(network.vocabulary.place_numbers(LOG.place[batch.queries]))
    trainset = Trainset.of(Training.on(LOG), network.vocabulary)
    batch = replace(batch, **{key: getattr(batch, key)[:1] for key in ("window", "last")})
    sampled = create("mactp", QUICK["mactp"] | {"softmax_places": 8})
    sampled.restore(fitted().arrays())
    torch.manual_seed(0)
    with torch.no_grad():
        draws = torch.stack([sampled.network.loss(batch, answer[:1], trainset) for _ in range(150)]).exp()
        assert draws.std() > 0
        assert float(draws.mean()) == pytest.approx(
            float(network.loss(batch, answer[:1], trainset).exp()), rel=0.05
        )


def test_samplers_draw_what_they_say():
    training = Training.on(LOG)
    trainset, user = Trainset.of(training, Vocabulary.of(training)), torch.tensor([8])
    torch.manual_seed(0)
    assert not np.isin(trainset.unvisited(user, 200), trainset.place[trainset.user == 8]).any()
    places, log_expected = NegativeSampler(trainset).draw(user, torch.tensor([2]), 60_000)
    weighted = np.bincount(places[0], (-log_expected[0]).exp())
    np.testing.assert_allclose(weighted[1:], np.ones(trainset.places), rtol=0.12)


def test_early_stopping_keeps_the_best_epoch(monkeypatch):
    course, weights = iter([0.1, 0.5, 0.2, 0.3, 0.9]), []

    def mrr(validation):
        weights.append(validation._network.places.weight.detach().clone())
        return next(course)

    monkeypatch.setattr(Validation, "mrr", mrr)
    model = fit(epochs=9, patience=2, final_training="none")
    assert (model.record.epochs, model.record.best_epoch) == (4, 2)
    assert torch.equal(model.network.places.weight, weights[1])


def test_a_time_cap_shortens_the_whole_schedule(monkeypatch):
    ticks, rates, rate = count(), [], trainer.Trainer._rate
    monkeypatch.setattr(trainer, "monotonic", lambda: next(ticks))
    monkeypatch.setattr(trainer.Trainer, "_rate", lambda *args: rates.append(rate(*args)) or rates[-1])
    model = fit(epochs=1000, patience=0, max_seconds=60, final_training="none", learning_rate=0.01)
    assert model.record.epochs < 15
    assert max(rates) > 0.009 and rates[-1] < 0.002


def interrupt(monkeypatch, training, after=1, **settings):
    epoch, epochs = trainer.Trainer._epoch, count()

    def interrupted(self, advance):
        if next(epochs) == after:
            raise KeyboardInterrupt
        epoch(self, advance)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer.Trainer, "_epoch", interrupted)
        fit(training=training, **settings)


@pytest.mark.parametrize(
    ("earlier", "message"), [({}, "Resuming after epoch 1"), ({"dropout": 0.1}, "Starting afresh")]
)
def test_an_interrupted_fit_resumes_only_the_same_job(earlier, message, tmp_path, monkeypatch, caplog):
    training = Training.on(LOG, checkpoint=tmp_path / "progress")
    interrupt(monkeypatch, training, **earlier)
    assert training.checkpoint.stat().st_mode & 0o777 == 0o600
    assert_same_weights(fit(training=training), fitted())
    assert message in caplog.text
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("final", "after", "message"),
    [
        ("continue", 3, "epoch 3."),
        ("restart", 3, "epoch 3."),
        ("restart", 4, "epoch 1 of the final training"),
    ],
)
def test_the_final_training_resumes_too(final, after, message, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Validation, "mrr", lambda validation: 0.5)  # so that the last epoch is the best
    training, settings = (
        Training.on(LOG, checkpoint=tmp_path / "progress"),
        {"final_training": final, "epochs": 3},
    )
    interrupt(monkeypatch, training, after, **settings)
    assert_same_weights(fit(training=training, **settings), fitted(**settings))
    assert message in caplog.text and not list(tmp_path.iterdir())


@pytest.mark.parametrize("final", ["continue", "restart"])
def test_the_validation_rows_teach_the_weights_and_not_the_scores_taken_on_them(final):
    """Only in the last tenth does anyone go to p50, and u99 comes for the first time."""
    late = frame([0, 1, 2, 3, 99] * 16, [*[50] * 79, 0], 400 + np.arange(80))
    log = Log(nextplace.read(pd.concat([rounds(), late])))
    without, model = (fit("rnn-short", Training.on(log), final_training=each) for each in ("none", final))
    assert model.record.best_mrr == without.record.best_mrr and model.temperatures == without.temperatures
    assert [each.network.vocabulary.rows("user") for each in (without, model)] == [13, 14]
    lists = [each.rank(log, log.ask(log.user[-2:-1]), len(log.places)) for each in (without, model)]
    before, after = (list(log.places.ids[each.place[0]]).index("p50") for each in lists)
    assert before == len(log.places) - 1 and after < 10


def test_the_paper_preset_clips_nothing_runs_every_epoch_and_keeps_its_batch(monkeypatch):
    course, sizes, shuffled = iter(np.linspace(1, 0, 6)), [], Batcher.shuffled
    monkeypatch.setattr(Validation, "mrr", lambda validation: next(course))
    monkeypatch.setattr(torch.nn.utils, "get_total_norm", lambda *_, **__: 1e6)
    monkeypatch.delattr(torch.nn.utils, "clip_grads_with_norm_")
    monkeypatch.setattr(Batcher, "shuffled", lambda *given: sizes.append(given[1]) or shuffled(*given))
    assert fit("eagru", preset="paper", epochs=6).record.best_epoch == 1
    assert sizes == [256] * (6 + 1)


def test_a_checkpoint_never_replaces_another_file(tmp_path):
    (tmp_path / "notes").write_text("my own notes")
    with pytest.raises(NextplaceError, match="not a checkpoint"):
        fit(training=Training.on(LOG, checkpoint=tmp_path / "notes"))
    assert (tmp_path / "notes").read_text() == "my own notes"


def test_a_model_of_format_1_still_gives_the_same_answers(tmp_path):
    """The fixture is simulated. Never make it anew: it stands for users' files."""
    predictor = nextplace.load(shutil.copy(FIXTURES / "format-1-mactp.nextplace", tmp_path))
    for user, expected in (
        ("u0", {"p18": 0.27561, "p11": 0.11565, "p2": 0.10831}),
        ("u1", {"p3": 0.40976, "p10": 0.19181, "p11": 0.10698}),
    ):
        table = predictor.predict(user, k=3)
        assert dict(zip(table.place, table.probability, strict=True)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", SAVED_ARRAYS)
def test_weights_keep_the_names_that_format_1_saved_them_under(name):
    """Renaming a layer's attribute renames its weights, and needs a migration."""
    model = create(name, {"layers": 1} if name == "geosan" else {})  # as many as format 1 had by default
    model.network = model.network_type(model.settings, Vocabulary.of(Training.on(LOG)))
    model.temperatures, model.coverage = [1.0, 1.0], 1.0
    added = ("vocabulary.category_key", *(f"network.{each}" for each in model.network.added_weights))
    assert sorted(key for key in model.arrays() if not key.startswith(added)) == SAVED_ARRAYS[name]


@pytest.mark.parametrize("source", ["fit", "format 1"])
def test_a_place_list_leaves_each_category_its_number(tmp_path, source):
    if source == "fit":
        predictor = nextplace.fit(CHECKINS, "rnn-short", QUICK["rnn-short"] | {"epochs": 1})
    else:
        predictor = nextplace.load(shutil.copy(FIXTURES / "format-1-mactp.nextplace", tmp_path))

    def numbers():
        found = predictor.model.network.vocabulary.category_numbers(predictor.log)
        return dict(zip(predictor.log.places.categories, found[:-1], strict=True))

    places, vocabulary, before = predictor.log.places, predictor.model.network.vocabulary, numbers()
    assert [before[name] for name in places.category_names(vocabulary.place_code[1:])] == list(
        vocabulary.category[1:]
    )
    other = next(name for name in before if name != places.category_names(len(places) - 1))
    predictor.update(
        places=[{"place": places.ids[-1], "category": other}, {"place": places.ids[0], "category": "New"}]
    )
    assert numbers() == before | {"New": 0}
    predictor.expire("now")
    predictor.update(places=[{"place": "fresh", "category": "Newer"}])
    assert numbers()["Newer"] == 0 and np.count_nonzero(predictor.model.network.vocabulary.category_key) <= 2


@pytest.mark.parametrize("name", SAVED_ARRAYS)
def test_every_setting_is_described(name):
    fields = create(name, {}).settings_type.model_fields
    assert [setting for setting, field in fields.items() if not field.description] == []


def test_padding_keeps_every_run_whole_and_among_those_of_its_length():
    random = np.random.default_rng(0)
    first, length = torch.tensor(random.integers(100, size=60)), torch.tensor(random.integers(1, 15, 60))
    buckets = pad_runs(first, length, (3, 10))
    assert [runs.steps.shape[1] for runs in buckets] == [3, 10, 14]
    assert (sum(runs.members for runs in buckets) == 1).all()
    for runs in buckets:
        for run, steps, mask in zip(runs.members.nonzero()[:, 0], runs.steps, runs.mask, strict=True):
            assert steps[mask].tolist() == list(range(first[run], first[run] + length[run]))
            assert (steps[~mask] == first[run]).all()


def test_forgetting_removes_rows_and_links():
    model = create("mactp", QUICK["mactp"])
    model.restore(fitted().arrays())
    users, places = np.arange(len(CHECKINS.users)) != 2, np.arange(len(CHECKINS.places)) != 5
    model.forget(users, places)
    before, after = fitted().network, model.network
    assert torch.equal(after.users.weight[1:], before.users.weight[1:][users])
    assert torch.equal(after.places.weight[1:], before.places.weight[1:][places])
    assert torch.allclose(after.users.weight[0], after.users.weight[1:].mean(0))
    assert after.friends.lists[2:4, :2].tolist() == [[1, 0], [4, 0]]  # u1 and u3 have lost u2


def test_an_epoch_decays_the_weights_alike_however_many_steps_it_has():
    """No check-in is on a Sunday, so decay alone moves the vectors of its hours."""
    rows = wandering(rows=1400)
    training = Training.on(Log(nextplace.read(rows[rows.time.dt.day_of_week != 6])))
    schedule = {"epochs": 1, "schedule": "constant", "learning_rate": 0.01, "final_training": "none"}

    def sundays(**settings):
        network = fit("eagru", training, history=1, **schedule, **settings).network
        return float(network.cell.times.data[6 * 24 + 4 : -4].norm())

    kept = [sundays(weight_decay=2, batch=batch) / sundays(weight_decay=0, batch=64) for batch in (8, 24)]
    assert kept[0] == pytest.approx(kept[1], abs=0.02) and 0.4 < kept[0] < 0.6


def test_jobs_that_cannot_run_are_refused_with_the_cure(monkeypatch):
    with pytest.raises(NextplaceError, match="no device 'cuda:99' here"):
        fit(training=Training.on(LOG, device="cuda:99"))
    with pytest.raises(NextplaceError, match="nothing to learn"):
        fit(training=Training.on(Log(nextplace.read(frame([0, 1], [0, 1], [0, 1])))))
    monkeypatch.setattr(hardware, "free_bytes", lambda device: 4e9)
    with pytest.raises(NextplaceError, match=r"needs about \d+\.\d GB.*Lower the widths"):
        fit(lstm_width=8192)


def test_on_cuda_pytorchs_own_cache_counts_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (100, 1000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 700)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 50)
    assert hardware.free_bytes(torch.device("cuda")) == 750


def test_on_cuda_a_fit_and_its_answers_take_deterministic_algorithms_and_then_stop(monkeypatch):
    """The CPU does the work, under the switches that CUDA would get."""
    seen, encode, repeatable = set(), fitted().network_type.encode, hardware.repeatable

    def watched(*given):
        fused = torch.backends.cuda.mem_efficient_sdp_enabled()
        seen.add((torch.are_deterministic_algorithms_enabled(), fused, os.getenv("CUBLAS_WORKSPACE_CONFIG")))
        return encode(*given)

    monkeypatch.setattr(fitted().network_type, "encode", watched)
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if not k.startswith("CUBLAS")})
    for module in ("fitting", "model"):
        monkeypatch.setattr(
            f"nextplace.models.neural.{module}.repeatable", lambda _: repeatable(torch.device("cuda"))
        )
    fit(epochs=1).rank(LOG, EVERY_QUERY, 3)
    assert seen == {(True, False, ":16:8")}
    assert (
        not torch.are_deterministic_algorithms_enabled() and torch.backends.cuda.mem_efficient_sdp_enabled()
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", SAVED_ARRAYS)
def test_on_cuda_the_same_seed_gives_the_same_weights(name):
    assert_same_weights(*(fit(name, Training.on(LOG, device="cuda")) for _ in range(2)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", ["mactp", "eagru"])
def test_a_model_fitted_on_cuda_answers_alike_on_the_cpu(name):
    model, copy = fit(name, Training.on(LOG, device="cuda")), create(name, QUICK[name])
    copy.restore(model.arrays())
    one, other = (each.rank(LOG, EVERY_QUERY, 5).probability for each in (model, copy))
    np.testing.assert_allclose(one, other, atol=1e-2)
