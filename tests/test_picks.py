"""Models that pick rows by a mask. Each is compiled rightly for every mask, or refused."""

import math

import pytest
import torch
from compiled import assert_gradients_match, learner_for
from torch import nn

from gil_lightning.engines.fused import FusedEngine

H = 4


class Experts(nn.Module):
    """Each of two experts takes the points that pass its threshold. At first that is every point."""

    def __init__(self, dim, route):
        super().__init__()
        self.route, self.embed, self.out = route, nn.Linear(dim, H), nn.Linear(H, dim)
        self.experts = nn.ModuleList(nn.Linear(H, H) for _ in range(2))
        self.thresholds = nn.Parameter(torch.full((2,), -30.0))

    def mixed(self, x):
        y = x * 0.5
        for i, expert in enumerate(self.experts):
            y = self.route(expert, x, y[:, i] > self.thresholds[i], y)
        return y


class Routed(Experts):
    def forward(self, x):
        h = self.embed(x)
        return self.out(self.mixed(h.flatten(0, 1)).view(h.shape))


class RoutedCell(Experts):
    def step(self, x, h):
        h = self.mixed(self.embed(x) + (0 if h is None else h)).tanh()
        return self.out(h), h


def rows_of(mask):
    return mask.nonzero()[:, 0]


def guarded(expert, x, mask, y):
    if mask.any():
        y[mask] += expert(x[mask].view(-1, 2, 2).flatten(1))
    return y


def dense(expert, x, mask, y):
    return y + expert(x) * mask[:, None].float() if mask.any() else y


def skipped_by_length(expert, x, mask, y):
    rows = rows_of(mask)
    return y if len(rows) == 0 else y.index_add(0, rows, expert(x[rows]))


def skipped_by_size(expert, x, mask, y):
    if (picked := x[mask]).numel() > 0:
        y[mask] = expert(picked)
    return y


def shaped_by_length(expert, x, mask, y):
    count, width = (picked := x[mask]).shape
    y[mask] = expert(picked.view(count, 1, width))[:, 0] + torch.ones(picked.size(0), width)
    return y


def made_like_its_result(expert, x, mask, y):
    new = expert(x[mask])
    whole = new.new_zeros(x.shape)
    whole[rows_of(mask)] = new
    return y.double().type_as(new) + whole


def by_derived_rows(expert, x, mask, y):
    rows = rows_of(torch.stack([mask, x[:, 3] > -0.1], 1).flatten()) // 2
    return y.index_add(0, rows.clone(), expert(x[rows]))


def by_picked_numbers(expert, x, mask, y):
    rows = torch.arange(len(x))[mask]
    return y.index_copy(0, rows, expert(x.index_select(0, rows)))


def picked_twice(expert, x, mask, y):
    rows = rows_of(mask)
    rows = rows[x[rows, 2] > -0.2]
    return y.index_add(0, rows, expert(x[rows]))


def scattered(expert, x, mask, y):
    rows = mask.nonzero().expand(-1, H)
    return y.scatter_add(0, rows, expert(x.gather(0, rows)))


def marked(expert, x, mask, y):
    marks = torch.zeros(len(x), 1)
    marks[rows_of(mask)] = 1
    return y + (marks + torch.zeros(len(x), 1).index_fill_(0, rows_of(mask), 2)) * expert(x)


COMPILED = [guarded, dense, skipped_by_length, skipped_by_size, shaped_by_length, by_derived_rows]
COMPILED += [by_picked_numbers, picked_twice, scattered, marked, made_like_its_result]


@pytest.mark.parametrize("kind", [Routed, RoutedCell])
@pytest.mark.parametrize("route", COMPILED)
def test_it_is_right_for_masks_that_the_check_never_saw(route, kind):
    learner = learner_for(lambda dim: kind(dim, route), [20, 9, 3])
    assert FusedEngine.refusal(learner) is None
    for thresholds in ([0.1, -0.2], [30, 0.0]):
        learner.predictor.network.thresholds.data = torch.tensor(thresholds)
        assert_gradients_match(learner, 2e-4)


def added(change):
    """The expert's rows and results are changed before they are added."""

    def route(expert, x, mask, y):
        rows = rows_of(mask)
        return y.index_add(0, *change(rows, expert(x[rows])))

    return route


def idle_expert_counts(expert, x, mask, y):
    rows = rows_of(mask)
    return y.index_add(0, rows, expert(x[rows])) if rows.shape[0] else y + expert.bias


def row_by_row(expert, x, mask, y):
    return y.index_add(0, torch.tensor(rows_of(mask).tolist()), expert(x[mask]))


REFUSED = {
    "capacity": added(lambda rows, new: (rows[:5000], new[:5000])),
    "capacity from the end": added(lambda rows, new: (rows[-5000:], new[-5000:, :])),
    "crowded": added(lambda rows, new: (rows, new / 2 if len(rows) > 5000 else new)),
    "lonely": added(lambda rows, new: (rows, new if new.size(0) > 1 else new * 0)),
    "scaled": added(lambda rows, new: (rows, new / math.sqrt(max(1, new.numel())))),
    "divided": added(lambda rows, new: (rows, new / new.shape[0])),
    "counted": added(lambda rows, new: (rows, new / torch.ones_like(rows).sum())),
    "idle": idle_expert_counts,
    "listed": row_by_row,
}


def test_an_idle_expert_must_not_stop_the_others():
    class Stops(Routed):
        def mixed(self, x):
            y = torch.zeros_like(x)
            for i, expert in enumerate(self.experts):
                if not len(rows := rows_of(x[:, i] > self.thresholds[i])):
                    break
                y.index_add_(0, rows, expert(x[rows]))
            return y

    assert "mask picks" in FusedEngine.refusal(learner_for(lambda dim: Stops(dim, None)))


@pytest.mark.parametrize("kind", [Routed, RoutedCell])
@pytest.mark.parametrize("how", REFUSED)
def test_what_depends_on_how_many_are_picked_is_refused_with_its_line(how, kind):
    refusal = FusedEngine.refusal(learner_for(lambda dim: kind(dim, REFUSED[how]), [20, 20]))
    assert "mask picks" in refusal and "(test_picks.py, line " in refusal
