"""The papers' protocols, and `reproduce`."""

import numpy as np
import pandas as pd
import pytest
from logs import frame, friends, wandering
from quick_settings import QUICK
from typer.testing import CliRunner

import nextplace
from nextplace import NextplaceError
from nextplace.cli import app
from nextplace.evaluation.preparation import make_split, route
from nextplace.experiments.papers import fits as fitting
from nextplace.experiments.papers import published
from nextplace.experiments.papers.reproduce import reproduce

ROWS = wandering(rows=600)
UNFILTERED = {"min_place_visits": 1, "min_user_places": 1}
FAST = {f"mactp.{key}": value for key, value in (QUICK["mactp"] | {"epochs": 1}).items()} | UNFILTERED


def test_mactp_cuts_windows_and_splits_each_users_segments():
    hours = [0, 30, 48, 60, 200, 201, 300, 301, 400, 401, 500, 501, 502]  # 60 is within a gap, not the window
    split = make_split(frame(0, np.arange(13), hours), "mactp", UNFILTERED)
    kept = (split.checkins.time - split.checkins.time[0]) // 3600
    assert split.removed["segment has under 2 check-ins"] == 1 and 60 not in kept
    assert list(kept[split.cases]) == [501, 502]
    assert list(kept[~split.targets]) == [0, 200, 300, 400, 500]
    assert kept[split.train].max() == 401


def test_mactp_filters_places_then_users_and_tests_only_later_rows():
    rows = wandering(rows=1500, places=60)
    split = make_split(rows, "mactp", {"min_user_places": 22})
    common = rows[rows.groupby("place").place.transform("size") >= 10]
    left = split.checkins.to_frame().assign(part=np.select([split.train, split.validation], [0, 1], 2))
    assert set(left.user) == set(common.groupby("user").place.nunique().loc[lambda n: n >= 22].index)
    assert set(left.place) <= set(common.place) < set(rows.place) and set(left.user) < set(rows.user)
    assert left.groupby("user").part.is_monotonic_increasing.all() and set(left.part) == {0, 1, 2}
    assert len(left) + sum(split.removed.values()) == len(rows)


def test_eagru_ranks_the_last_visit_against_seeded_unvisited_places():
    settings = {"unvisited": 3}
    rows = wandering(users=30, rows=900, places=40)
    split = make_split(rows, "eagru", settings)
    log = split.checkins
    assert split.time_known and sorted(log.user_code[split.cases]) == sorted(set(log.user_code))
    for case, candidates in zip(split.cases, split.candidates, strict=True):
        own = np.flatnonzero(log.user_code == log.user_code[case])
        assert case == own[-1] and split.validation[own[-2]] and split.train[own[:-2]].all()
        assert set(candidates) & set(log.place_code[own]) == {log.place_code[case]}
        assert len(set(candidates)) == 4 and candidates.min() >= 0
    assert make_split(rows, "eagru", settings).fingerprint == split.fingerprint
    assert make_split(rows, "eagru", settings, seed=1).fingerprint != split.fingerprint
    assert make_split(rows, "eagru", {"unvisited": 0}).candidates is None


def test_one_hour_gap_moves_protocol_and_model():
    routed = route({"hour_gap": 36}, ["mactp", "ranker"], "mactp")
    assert routed["mactp"] == routed["protocol"] == {"hour_gap": 36}


@pytest.mark.parametrize(
    ("name", "found"),
    [
        *((name, "Gowalla-LA") for name in ("gowalla_la", "LA", "la-checkins-2010", "Los Angeles")),
        *((name, None) for name in ("La Paz", "gowalla-la-paz", "shangri-la", "la_\u00f1", "gowalla-social")),
        ("dataset_TSMC2014_NYC", "Foursquare-NYC"),
    ],
)
def test_published_figures_go_only_beside_data_of_their_kind(name, found):
    assert getattr(published.counterpart(name, published.MACTP), "name", None) == found


@pytest.fixture
def fits(monkeypatch):
    """Records the fits. Favourites stands in for each model, except that `plspl` fails."""
    done, run = [], fitting.run

    def counted(split, fit):
        done.append(fit)
        if fit.model == "plspl":
            raise MemoryError("too big")
        return run(split, fit._replace(model="favourites", settings={}))

    monkeypatch.setattr(fitting, "run", counted)
    return done


def test_finished_fits_are_kept_and_a_failure_loses_nothing(fits, tmp_path):
    def fitted(rows=ROWS, settings=UNFILTERED, **options):
        fits.clear()
        result = reproduce(
            "mactp", {"nyc": rows}, folder=tmp_path, only=["comparison"], settings=settings, **options
        )
        assert result.failures == [f"nyc, plspl failed with seed {fits[0].seed}. MemoryError: too big"]
        table = result.tables()[1].frame
        assert table["Acc@1"]["plspl"] == "- (0.1468)" and table["Acc@1"]["mactp"].endswith(" (0.1653)")
        return [fit.model for fit in fits]

    assert len(fitted()) == 10
    assert fitted() == ["plspl"]
    next(tmp_path.glob("markov-*")).write_bytes(b"PK\x03\x04")
    assert fitted() == ["markov", "plspl"]
    assert fitted(settings=UNFILTERED | {"deepmove.epochs": 1}) == ["deepmove", "plspl"]
    assert fitted(baseline_seconds=5) == ["rnn-short", "rnn-long", "deepmove", "plspl"]
    for change in ({"seed": 1}, {"rows": ROWS[1:]}, {"settings": UNFILTERED | {"min_len": 3}}):
        assert len(fitted(**change)) == 10


def test_sweeps_reach_the_model_and_survive_values_that_leave_no_case(fits):
    sparse = ROWS.assign(time=ROWS.time[0] + (ROWS.time - ROWS.time[0]) * 6)
    result = reproduce("mactp", {"city": sparse}, only=["sweeps"], settings=UNFILTERED)
    assert {fit.settings["hour_gap"] for fit in fits if fit.model == "mactp"} == {36, 48, 60, 72}
    assert sum(fit.model == "mactp" for fit in fits) < 9  # the defaults belong to both sweeps
    gaps, lengths = (table.frame for table in result.tables()[1:])
    assert gaps.cases["48"] == lengths.cases["2"] != "0" and lengths.cases["10"] == "0"
    assert "Skipped city at min_len=10: the protocol leaves too little." in result.skipped
    assert {"Acc@10", "Acc@50", "NDCG@30"} < set(gaps.columns)


def test_eagru_tables_hold_improvements_and_every_variant(fits):
    tables = {title: table for title, table, _ in reproduce("eagru", {"brightkite": ROWS}).tables()}
    assert tables["Improvement of GTCI-EAGRU"].brightkite[["stgn", "mean"]].tolist() == [
        "0.00 (79.28)",
        "0.00 (40.54)",
    ]
    assert len(tables["Ablation on brightkite"]) == 8
    assert sum(fit.model == "eagru" for fit in fits) == 9  # the full model is fitted once


def hitting(monkeypatch, hits):
    """Each fit is right in its first `hits(fit)` cases, and misses the others."""

    def run(split, fit):
        rank = (np.arange(len(split.cases)) < hits(fit)).astype(int)
        return fitting.FitRanks(rank, rank, 1.0)

    monkeypatch.setattr(fitting, "run", run)


def test_the_mean_improvement_is_over_the_same_baselines_on_both_sides(monkeypatch):
    hitting(monkeypatch, lambda fit: {"eagru": 4, "stgn": 3, "arnn": 1}.get(fit.model, 0))
    data, models = {"brightkite": ROWS, "city": ROWS}, ["eagru", "stgn", "arnn"]
    _, table, note = reproduce("eagru", data, only=["comparison"], models=models).tables()[-1]
    assert table.loc["mean"].tolist() == ["25.00 (79.28)", "50.00"]  # the paper has no arnn on Brightkite
    assert "brightkite the mean is over stgn on both sides" in note and "over stgn, arnn." in note


@pytest.mark.parametrize(("unvisited", "cell"), [(100, " (0.9751)"), (5, ""), (0, "")])
def test_eagru_says_among_what_it_ranks_and_calls_only_the_papers_figures_published(fits, unvisited, cell):
    result = reproduce("eagru", {"brightkite": ROWS}, settings={"unvisited": unvisited})
    for _, _, note in result.tables()[1:]:
        assert (f"among {unvisited} sampled places" in note) == bool(unvisited)
    assert result.tables()[1].frame.iloc[:, 0]["eagru"][len("0.0000") :] == cell
    assert "as published" not in result.to_markdown()


def test_seeds_repeat_the_papers_model_on_the_same_cases(monkeypatch):
    hitting(monkeypatch, lambda fit: (1 + fit.seed) * fit.settings.get("timestamp_gate", 1))
    result = reproduce("eagru", {"city": wandering(users=30, rows=900)}, models=["eagru", "stgn"], seeds=3)
    statistics, comparison, ablation, _ = (table.frame for table in result.tables())
    assert comparison.seeds.to_dict() == {
        "stgn": "1",
        "eagru": "3",
        "favourites": "1",
        "eagru with preset=paper": "3",
    }
    cases = int(statistics.cases["city"])
    assert ablation["sampled: Acc@10"]["eagru"] == f"{2 / cases:.4f} ± {1 / cases:.4f}"
    assert ablation["sampled: Acc@10"]["without any context"].startswith("0.0000 ± 0.0000 [-0.1")
    assert ablation["sampled: Acc@10"]["one merged gate"].endswith(" [+0.000, +0.000]")
    assert "Also 1, 2 for eagru, " in result.facts["Seeds"] and result.facts["Time caps"] == "None"


def test_the_social_ablation_gives_short_histories_apart(monkeypatch):
    def run(split, fit):  # friends make the cases of the user with the fewest check-ins right
        user = split.checkins.user_code
        rank = (user[split.cases] == np.bincount(user).argmin()) * int(fit.settings["social"])
        return fitting.FitRanks(rank, rank, 1.0)

    monkeypatch.setattr(fitting, "run", run)
    rows = ROWS[ROWS.user.isin(["u0", "u1", "u2", "u5"])]
    data = {"city": nextplace.read(rows, friends=friends(3))}
    _, everyone, short = reproduce("mactp", data, only=["ablation"], settings=UNFILTERED).tables()
    assert (
        short.title == "Ablation on city, short histories" and float(everyone.frame["Acc@1"]["mactp"]) < 0.3
    )
    assert short.frame["Acc@1"][["mactp", "without social"]].tolist() == ["1.0000", "0.0000"]


def test_an_interrupted_run_resumes_and_ends_like_an_unbroken_one(fits, monkeypatch, tmp_path):
    def ablation(**options):
        return reproduce("eagru", {"city": ROWS}, only=["ablation"], **{"seeds": 3} | options).to_markdown()

    def interrupted(split, fit):
        if len(fits) == 7:
            raise KeyboardInterrupt
        return run(split, fit)

    run = fitting.run
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "run", interrupted)
        ablation(folder=tmp_path)
    resumed = ablation(folder=tmp_path)
    assert len(fits) == len(set(map(repr, fits))) == 8 * 3
    assert {fit.settings["max_seconds"] for fit in fits} == {None}
    ablation(folder=tmp_path, seed=1, seeds=1)  # other candidates, so seed 1's fits above are of no use
    assert len(fits) == 8 * 4 and resumed == ablation()


def command(folder, *arguments):
    return CliRunner().invoke(app, ["reproduce", "mactp", *map(str, arguments), "-o", str(folder / "out")])


def saved(folder):
    return [(folder / "out" / name).read_text("utf-8") for name in ("mactp-tables.md", "mactp-report.html")]


def test_the_saved_documents_stand_alone(fits, tmp_path):
    ROWS.to_csv(city := tmp_path / "city.csv", index=False)
    ROWS[:9].to_csv(hamlet := tmp_path / "hamlet.csv", index=False)
    options = ["--only", "comparison,ablation", "--model", "plspl,deepmove,mactp,ranker", "--timezone", "UTC"]
    options += ["--set", "min_user_places=2", "--seed", 4, "--seeds", 2, "--baseline-seconds", 9]
    assert command(tmp_path, city, hamlet, *options).exit_code == 1
    for text in saved(tmp_path):
        assert str(tmp_path) not in text
        for said in (
            *(
                "city.csv (timezone=UTC)",
                "hamlet.csv",
                "min_user_places=2",
                "learning_rate=",
                "pretrained=false",
            ),
            *("4 for the protocol", "Also 5 for mactp", "9 s for each fit of deepmove, plspl."),
            *("hamlet failed. The protocol", "city, plspl failed", "Skipped the social ablation on city"),
            "not asked for: markov, rnn-short, rnn-long, the sweeps.",
        ):
            assert said in text.replace("\\_", "_")


def test_a_run_with_no_result_keeps_the_earlier_documents(fits, tmp_path):
    ROWS.to_csv(city := tmp_path / "city.csv", index=False)
    options = [city, "--set", "min_user_places=2", "--only"]
    assert command(tmp_path, *options, "comparison", "--model", "markov").exit_code == 0
    full = saved(tmp_path)
    assert command(tmp_path, *options, "comparison", "--model", "plspl").exit_code == 1
    refused = command(tmp_path, *options, "ablation")
    assert isinstance(refused.exception, NextplaceError) and "no friendships" in str(refused.exception)
    assert saved(tmp_path) == full


@pytest.mark.parametrize(
    "mistake", [{"only": ["ablations"]}, {"models": ["cara"]}, {"settings": {"widht": 3}}, {"seeds": 0}]
)
def test_mistakes_are_refused_before_any_fit(fits, mistake):
    with pytest.raises(NextplaceError, match=r"no (experiment|model|setting)|seeds must be"):
        reproduce("mactp", {"city": ROWS}, **mistake)
    assert not fits


def test_the_command_agrees_with_evaluate_and_writes_a_page(tmp_path):
    ROWS.to_csv(tmp_path / "<b>city.csv", index=False)
    friends().to_csv(tmp_path / "<b>city-friends.csv", index=False)
    options = [part for pair in FAST.items() for part in ("--set", "{}={}".format(*pair))]
    options += ["--only", "comparison,ablation", "--model", "mactp", "-o", str(tmp_path / "out")]
    done = CliRunner().invoke(app, ["reproduce", "mactp", str(tmp_path / "<b>city.csv"), *options])
    assert done.exit_code == 0, done.output
    checkins = nextplace.read(pd.read_csv(tmp_path / "<b>city.csv"), friends=friends())
    figures = nextplace.evaluate(checkins, "mactp", protocol="mactp", settings=FAST).to_frame().loc["mactp"]
    line = next(line for line in done.stdout.splitlines() if line.startswith("mactp  "))
    assert line.split()[1:8] == [f"{figures[metric]:.4f}" for metric in (*published.MACTP_METRICS, "mrr")]
    assert (
        "without social" in done.stdout and "without social" in (tmp_path / "out/mactp-tables.md").read_text()
    )
    page = (tmp_path / "out/mactp-report.html").read_text()
    assert page.count('class="chart"') == 2 + 6 and "<b>city" not in page


def test_a_file_name_that_is_not_utf_8_is_spelled_out(fits, tmp_path):
    try:
        ROWS.to_csv(path := tmp_path / "z\udcfcrich.csv", index=False)
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only UTF-8 names")
    options = ["--only", "comparison", "--model", "stgn", "-o", str(tmp_path / "out")]
    done = CliRunner().invoke(app, ["reproduce", "eagru", str(path), *options])
    assert done.exit_code == 0, done.output
    assert r"Comparison on z\udcfcrich" in (tmp_path / "out/eagru-report.html").read_text("utf-8")
