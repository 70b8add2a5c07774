"""The league's statistics, its stored file, and joining it. The league here is made up."""

import json
import math
import subprocess
import sys
from dataclasses import replace

import fake_league
import numpy as np
import pytest
from helpers import environment, planned
from scipy.stats import mannwhitneyu
from torch import nn

import gil_lightning as gil
from benchmarks import league as export
from benchmarks import league_page
from gil_lightning.api.arguments import asked_data
from gil_lightning.question.estimate import Crossing
from gil_lightning.question.results import Results
from gil_lightning.question.search import Grid
from gil_lightning.report import View, read_answers, write_report
from gil_lightning.report.standings import LeagueChapter, _strengths
from gil_lightning.standings import stored
from gil_lightning.standings.cell import Cell
from gil_lightning.standings.field import stored_standings
from gil_lightning.standings.ratios import _rank_sum_statistic, paired_ratio, system_of
from gil_lightning.standings.short import short_league
from gil_lightning.standings.stored import League, league_text
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.standings.table import KINDS, Standings
from gil_lightning.store import read_study
from gil_lightning.utils.errors import UserError

FEW = ["sink", "spiral", "hopf", "selkov", "rossler", "chua", "tanks", "lorenz_x"]
NEVER = Crossing(4096, math.inf)
AMOUNTS = np.array(fake_league.GRID.amounts)


def crossed(need):
    """A true need, as the league's search finds it."""
    above = int(np.searchsorted(AMOUNTS, need))
    return (
        NEVER
        if above == len(AMOUNTS)
        else Crossing(int(AMOUNTS[above - 1]) * bool(above), int(AMOUNTS[above]))
    )


def needs(seeds=3, **by_data):
    return {data: dict.fromkeys(range(seeds), crossed(need)) for data, need in by_data.items()}


@pytest.fixture(scope="module")
def few():
    return fake_league.text(data=FEW)


@pytest.fixture(scope="module")
def whole():
    return League.parse(fake_league.text(seeds=range(3)))


@pytest.fixture
def league(few, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(stored, "FILE", tmp_path_factory.mktemp("stored") / "league.jsonl")
    stored.FILE.write_text(few)
    return League.read()


@pytest.mark.parametrize(
    ("ratio", "spread", "typical"),
    [(1, 0.7, 200), (3, 0.7, 200), (1.1, 0.02, 200), (4, 0.7, 500), (1, 0.7, 2000)],
    ids=["equal", "three times", "finer than the grid", "one often fails", "both often fail"],
)
def test_the_interval_holds_the_true_ratio(ratio, spread, typical):
    rng, held, studies = np.random.default_rng(0), 0, 100
    for _ in range(studies):
        hard = {name: typical * rng.lognormal(0, 0.7) for name in SYSTEMS}
        luck = {name: rng.lognormal(0, spread) for name in SYSTEMS}  # which twins share
        above, below = ({name: {} for name in SYSTEMS} for _ in range(2))
        for name, seed in ((name, seed) for name in SYSTEMS for seed in range(3)):
            base, own = hard[system_of(name)] * rng.lognormal(0, 0.3), luck[system_of(name)] ** 0.5
            above[name][seed] = crossed(base * ratio * own * rng.lognormal(0, spread / 3))
            below[name][seed] = crossed(base / own * rng.lognormal(0, spread / 3))
        found = paired_ratio(above, below)
        held += found.low <= ratio <= found.high
    assert found.level >= 0.95 and held >= 0.93 * studies


def test_a_ratio_is_censored_honestly():
    names = FEW[:7]
    easy, failed = needs(**dict.fromkeys(names, 512)), needs(**dict.fromkeys(names, 1e9))
    found = paired_ratio(failed, easy)
    assert (found.value, found.high, found.is_above) == (math.inf, math.inf, True)
    assert found.low == pytest.approx(4097 / 512) and paired_ratio(easy, failed).high == pytest.approx(
        512 / 4097
    )
    assert paired_ratio(failed, failed).samples == 0
    assert paired_ratio(failed, easy | needs(sink=1e9)).samples == 6


def test_twins_are_one_sample_and_one_system_goes_by_its_seeds():
    twins = needs(9, lorenz=64, lorenz_x=64, lorenz_noisy=64)
    assert paired_ratio(twins | needs(9, hopf=64), twins | needs(9, hopf=64)).samples == 2
    assert paired_ratio(twins, twins).samples == 9


def test_the_rank_sum_level_is_scipys():
    k, level = _rank_sum_statistic(8, 14)
    first = [0.5 + min(14, max(0, k - 1 - 14 * i)) - 1 + i / 100 for i in range(8)]  # on top in k - 1 pairs
    found = mannwhitneyu(first, range(14), method="exact")
    assert found.statistic == k - 1 and found.pvalue == pytest.approx(1 - level) and 0.95 <= level < 0.96


def test_failing_never_improves_a_rank():
    rng = np.random.default_rng(0)
    field = {model: needs(**{name: rng.lognormal(6, 1.5) for name in FEW}) for model in "abcde"}
    before = Standings(field).mean_ranks
    assert sum(before.values()) == pytest.approx(15)
    for name in FEW:
        assert Standings(field | {"a": field["a"] | needs(**{name: 1e9})}).mean_ranks["a"] >= before["a"]


def test_the_file_gives_the_answers_of_the_study():
    cells = [fake_league.cell("lorenz_x", *how) for how in (["sindy"], ["gru"], ["rnn", 9000], ["stable", 1])]
    entry, results = fake_league.searched("lorenz_x", "mlp", 100)
    edge = {"still_dtw": 1.0, "train_relative": None}
    results = [
        replace(one, metrics=edge, dtw=[0.100001]) if one.config.seed < 5 else replace(one, status="diverged")
        for one in results
    ]
    cells.append(replace(Cell.of(entry, Results(results)), excuse=""))
    text = league_text({"search": fake_league.SEARCH}, cells)
    for cell, read in zip(cells, League.parse(text).cells, strict=True):
        ours, theirs = read.row("m"), cell.row("m")
        assert ours.pop("reached") == pytest.approx(theirs.pop("reached"), rel=0.01, nan_ok=True)
        assert repr(ours) == repr(theirs)
        assert read.run.settings() == cell.run.settings() | {"n_points": None}
    assert [cell.state for cell in cells] == ["unfitted", "met", "short", "refused", "unfitted"]
    first = next(
        line
        for line in map(json.loads, text.splitlines())
        if line.get("seed") == 0 and line["model"] == "gru"
    )
    assert Crossing(*first["crossing"]) == cells[1].curves.crossings[0]


def test_cells_that_differ_in_their_data_are_not_stored():
    cell = fake_league.cell("hopf", "gru")
    with pytest.raises(UserError, match="data hopf differ in their n_eval"):
        league_text({"search": fake_league.SEARCH}, [cell, replace(cell, run=replace(cell.run, n_eval=3))])


def test_the_export_joins_studies_and_keeps_what_still_holds(tmp_path, league):
    fake_league.add(tmp_path / "a", *fake_league.searched("hopf", "gru", 10))
    fake_league.add(tmp_path / "b", *fake_league.searched("sink", "mlp", 10, n_eval=3))
    entry, results = fake_league.searched("chua", "mlp", 10)
    fake_league.add(tmp_path / "b", entry, results[:-1])
    new = League.parse(export.exported([tmp_path / "a", tmp_path / "b"], league))
    assert new.cell("hopf", "gru").curves.need.value < league.cell("hopf", "gru").curves.need.value / 4
    assert new.lines.keys() == {key for key in league.lines if key[0] != "sink"} | {("sink", "mlp")}
    assert new.lines["chua", "rnn"] == league.lines["chua", "rnn"]
    assert "29 cells" in league_page.page(new) and stored_standings(new).data == FEW[1:]


def test_the_page_claims_only_what_its_intervals_support(whole):
    said = " ".join(league_page.findings(standings := stored_standings(whole)))
    assert "Over all data, polynomial regression needs least" in said
    assert "`transformer` needs" in said and "`sindy` solved none of these 6 data" in said
    same = Standings(dict.fromkeys(standings.crossings, needs(**dict.fromkeys(SYSTEMS, 100))))
    assert not [*league_page.findings(same)]


def test_the_short_league_has_every_kind_and_no_twins(whole):
    chosen = short_league(standings := stored_standings(whole))
    assert len({*map(system_of, chosen)}) == 8 and {SYSTEMS[name].kind for name in chosen} == {*KINDS}
    assert standings.on(chosen).mean_ranks == pytest.approx(standings.mean_ranks, abs=0.15)


def joined(study, model="gru", skill=45, data=FEW, **changes):
    for name in data:
        fake_league.add(study, *fake_league.searched(name, model, skill, **changes))
    return "\n".join(map(str, read_answers(study)[1]))


def test_a_model_is_ranked_among_the_stored_ones(tmp_path, league):
    name = "a_b & 100%"
    said = joined(tmp_path)
    assert "gru (yours) in the league: it ranks 2nd of 5 on all 8 data, with 9 seeds, and solves 8." in said
    assert "These need more: " in said and "strongest on lorenz_x (1st)" in said
    assert "the goal is" not in said
    report = write_report(tmp_path, View.parse(labels={"gru": name}))
    assert [file for file in report.files if file.endswith(".png")] == ["standings.png"]
    assert r"2 & a\_b \& 100\% & " in (report.folder / "standings.tex").read_text()
    assert "a_b &amp; 100% in the league" in report.page.read_text()
    one = LeagueChapter.read(tmp_path, read_study(tmp_path)[0], View.parse(filters=["data=league/chua"]))
    assert "on 1 of the 8 data" in one.verdicts()[0].text
    rows = read_answers(tmp_path)[0]
    assert {row["data"] for row in rows} == {*FEW} and [*rows[0]] == [*gil.league().columns]


def test_a_kind_is_called_a_strength_only_where_several_data_stand_for_it(whole):
    [said] = _strengths("sindy", stored_standings(whole))
    assert said.endswith("weakest on partly observed data (none solved).")


def test_a_model_whose_size_follows_the_data_is_one_entrant(tmp_path, league):
    assert "node in the league: it ranks 2nd of 5 on all 8 data" in joined(tmp_path, "node")
    assert {run.config.model.options["latent"] for run in read_study(tmp_path)[0]} == {0, 2}


def test_the_same_model_ties_with_its_stored_self_seed_for_seed(tmp_path, league):
    said = joined(tmp_path, skill=None, data=["rossler"], seeds=[2, 3, 4, 11])
    assert "on 1 of the 8 data, with 3 seeds" in said and "rossler: the goal is" in said
    ours, theirs = (
        [r for r in read_answers(tmp_path)[2].records if r["model"] == m][0] for m in ("gru (yours)", "gru")
    )
    assert ours["mean_rank"] == theirs["mean_rank"] and theirs["ratio"] == 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"loss": "huber"}, "loss is huber, and the league's is mse"),
        ({"recipe": "paper"}, "recipe is paper, and the league's is fit"),
        ({"n_eval": 3}, "n_eval is 3, and the league's is 10"),
        ({"old_revisions": {"recipe": 0}}, "recipe.revision is 0"),
        ({"data": replace(fake_league.run_on("hopf", "gru").data, noise=0.1)}, "data.noise is 0.1"),
        ({"seeds": [100]}, "the league's seeds are 0, 1,"),
    ],
)
def test_other_settings_are_not_ranked(tmp_path, league, changes, reason):
    entry, results = fake_league.searched("hopf", "gru", **changes)
    fake_league.add(tmp_path, entry, results)
    assert "it has no rank" in (said := str(read_answers(tmp_path)[1][0])) and reason in said


def test_another_search_is_not_ranked(tmp_path, league):
    entry, results = fake_league.searched("hopf", "gru")
    fake_league.add(tmp_path, entry, results)
    assert "goal 5%" in str(write_report(tmp_path, View.parse(goal="5%")).verdicts[0])
    for changes, reason in [
        ({"search": entry.search | {"max_points": 64}, "grid": Grid("points", 3, 64)}, "max_points is 64"),
        ({"search": entry.search | {"tune": 4}}, "tune is 4"),
        ({"grid": None}, "n_points=auto"),
        ({"seeds": (*entry.seeds, 9)}, "unfinished"),
    ]:
        fake_league.add(tmp_path, replace(entry, **changes), [])
        assert "it has no rank" in (said := str(read_answers(tmp_path)[1][0])) and reason in said


def test_what_a_model_cannot_run_counts_as_not_solved(tmp_path, league):
    said = joined(tmp_path, "stable", 5)
    assert "4th of 5 on all 8 data, with 9 seeds, and solves 2" in said
    assert "It cannot run on hopf and 5 other data, which counts as not solved: It needs a target." in said
    assert [row["state"] for row in read_answers(tmp_path)[0]].count("refused") == 6


@pytest.mark.slow
def test_the_league_is_read_without_torch():
    code = (
        "import sys, gil_lightning as gil; gil.league(); assert not {'torch', 'matplotlib'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], env=environment(), check=True)


def test_the_leagues_data_are_options_that_a_plain_glob_leaves_out():
    assert [run.data.name for run in planned("data=glob(lo*)")] == ["lorenz"]
    assert len(planned("data=glob(league/lo*)")) == 3


def test_python_asks_for_the_data_and_settings_of_the_experiment():
    asked, runs = (
        asked_data("league_short", {"seed": 3}),
        planned("experiment=league_short", "model=gru", "seed=3"),
    )
    assert [name for name, _ in asked] == [f"league/{run.data.name}" for run in runs] and len(runs) == 8
    assert asked[0][1]["seed"] == 3 and len(every := asked_data("league", {})) == len(SYSTEMS)
    assert every[0][1]["seed"] == [*range(9)] and every[0][1]["n_points"] == "auto"


class Planar(nn.Linear):
    def __init__(self, dim):
        super().__init__(2, 2)


class Fussy:
    """A regressor that fails on one coordinate."""

    def fit(self, x, y):
        if x.shape[1] != 2:
            raise ValueError("two columns, please")

    def predict(self, x):
        return np.zeros(len(x))


def test_both_doors_join_the_league(cli, league, tmp_path):
    said = cli("experiment=league_short", "model=sindy,stable", "data=league/hopf", "seed=0")
    assert "Skipping stable on hopf" in said and "sindy (yours) in the league: it ranks" in said
    assert said.split("\n\n", 1)[1].startswith(cli("report", "multirun/league").strip()[:200])
    runs = [*tmp_path.glob("multirun/league/runs/*")]
    found = gil.examples_needed({"sindy": "sindy"}, "league/hopf", seed=0, out="multirun/league")
    assert [*tmp_path.glob("multirun/league/runs/*")] == runs and "it ranks" in found.attrs["verdict"]
    assert len(found.attrs["standings"]) == 5 and r"\begin{tabular}" in found.attrs["latex"]
    said = cli("experiment=league", "model=sindy", "data=league/hopf", "seed=0", "goal=20%")
    assert "Not ranked on hopf: goal is 20%, and the league's is 10%." in said


def test_a_model_that_takes_no_data_is_refused_at_once(in_process, league):
    with pytest.raises(ValueError, match="model=planar"):
        gil.examples_needed({"planar": Planar, "sindy": "sindy"}, "league/rossler")


def test_a_failed_run_costs_only_its_cell(in_process, league):
    found = gil.examples_needed({"fussy": Fussy(), "sindy": "sindy"}, "league/rossler", seed=0)
    assert "A run failed on rossler, which counts as not solved" in found.attrs["verdict"]
    assert set(found.state[found.model == "fussy"]) == {"failed"}


def test_a_search_starts_where_a_regression_has_enough_points(in_process):
    found = gil.examples_needed({"arx": "arx"}, "point", n_points="auto", goal="90%", seed=0, steps=20)
    assert found.needed[1] == 9  # its eight lags, and a point to predict


def test_recordings_are_added_beside_the_league(cli, league, save):
    time = np.arange(300) / 10
    file = save("x,y\n" + "".join(f"{np.cos(t):.5f},{np.sin(t):.5f}\n" for t in time))
    grids = "hydra.sweeper.grids=['data=league/hopf']"
    said = cli("experiment=league_short", "model=sindy,stable", "seed=0", grids, f"data.path={file}")
    assert "sindy (yours) in the league: it ranks" in said and "a.csv: the goal is" in said
