"""The stored league is complete and current. docs/league.md says how to store it again."""

from dataclasses import replace

import pytest
from helpers import ROOT

from benchmarks import league as export
from benchmarks import league_page
from gil_lightning.question.search import Grid, next_amount
from gil_lightning.report.standings import ratio_words
from gil_lightning.standings.field import stored_standings
from gil_lightning.standings.stored import League
from gil_lightning.standings.systems import SYSTEMS
from gil_lightning.sweep.configs import open_configs
from gil_lightning.sweep.grid import Expander, as_grid, experiment_grids
from gil_lightning.sweep.requests import requests
from gil_lightning.utils import registry


@pytest.fixture(scope="module")
def league():
    return League.read()


def asked(*typed):
    configs = open_configs()
    grids = experiment_grids(
        as_grid(["experiment=league", *typed]), configs.compose(["experiment=league"]).hydra.sweeper
    )
    return requests(Expander(configs).points(grids))


def test_every_model_has_every_cell(league):
    assert league.lines.keys() == {(data, model) for data in SYSTEMS for model in registry.models()}
    assert not [key for key, lines in league.lines.items() if lines[0].get("excuse") == "failed"]
    assert all([*cell.curves.judged] == league.seeds for cell in league.cells if not cell.excuse)


def test_no_revision_has_outdated_a_cell(league):
    assert league.cells
    assert not {cell.run.parts[role] for cell in league.cells for role in cell.run.old_revisions}


@pytest.mark.slow
@pytest.mark.parametrize("typed", ["model=gru", "data=league/sink"], ids=["rows", "columns"])
def test_no_setting_has_outdated_a_cell(league, typed):
    for request in asked(typed):
        run = request.run_with({})
        stored = league.run(request.system, run.model.name)
        assert run.data.summary().resolved(run).settings() == stored.settings(), request.label
        assert run.rank_by == stored.rank_by and request.seeds == league.seeds
        assert {key: getattr(request.search, key) for key in league.search} == league.search


def test_todays_search_ends_where_the_stored_ones_did(league):
    grid = Grid("points", 1, league.search["max_points"], resolution=league.search["resolution"])
    assert league.cells
    for cell in league.cells:
        for errors in cell.curves.errors.values():
            curve = {amount: cell.curves.goal.allows(error) for amount, error in errors.items()}
            assert next_amount(curve, replace(grid, least=min(curve))) is None


def test_the_readme_opens_with_the_stored_result(league):
    standings, readme = stored_standings(league), (ROOT / "README.md").read_text("utf-8")
    assert f"{ratio_words(standings.ratio('transformer', 'rnn'))} times as many points as an RNN" in readme
    assert standings.leader == "gp" and f"{len(league.models)} models" in readme


@pytest.mark.slow
def test_the_page_and_the_short_league_are_what_the_file_gives(league):
    assert (ROOT / export.PAGE).read_text("utf-8") == league_page.page(league), (
        "run python -m benchmarks.league"
    )
    assert (ROOT / export.SHORT).read_text("utf-8") == export.short_text(league)
