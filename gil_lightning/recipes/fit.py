"""The recipe `fit`: stages of BFGS, and of their candidates the one with the best free run."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gil_lightning.data.dataset import Dataset
from gil_lightning.engines.adam import AdamPlan
from gil_lightning.engines.base import Learner, Minimiser, flat
from gil_lightning.engines.quasi_newton import QuasiNewton
from gil_lightning.models.predictor import Predictor
from gil_lightning.models.seeds import seeded
from gil_lightning.objectives.base import Batch
from gil_lightning.objectives.losses import Loss
from gil_lightning.objectives.next_step import NextStep
from gil_lightning.objectives.rollout import Rollout
from gil_lightning.recipes import free_run, units, windows
from gil_lightning.recipes.progress import Attempt, Candidate, Progress
from gil_lightning.recipes.rest import with_rest
from gil_lightning.recipes.stages import (
    DONE,
    EXACT,
    LONG_RECORD,
    NOISE_TEST,
    REFIT,
    STAGES,
    Stage,
    Start,
    next_stage,
)
from gil_lightning.recipes.windows import Paths, WindowLearner

WARM_UP = AdamPlan(lr=0.01, schedule="cosine", steps=300)  # for a stage that begins with the first weights
PRIOR, NOISY_PRIOR = 0.03, 2.0  # the precision of a weight, for each input of its layer
# Losses are in units of a step's mean squared change.
FLOOR = 1e-6  # below it, little is gained
CLEAN = 1e-3  # it leaves no room for noise
NOISELESS = 0.25  # without noise, BFGS cuts the error at hidden points to this share of Adam's
LOOK = 200  # gradients between two looks at a stage's progress
PROGRESS, CLEAN_PROGRESS = 0.02, 0.2  # by which the logarithm of the loss must have fallen since the last
IDLE_LOOKS = 2  # without a better free run, after which a stage on noisy data ends
GAIN = 0.97  # a candidate replaces the best if its free-run error is at most this share
FEW_RUNS = 16  # independent ones, below which a better free run may be chance
LOST = 1.25  # the factor by which the error of one step may then grow


class Fit:
    """Fits `predictor`, in evaluation mode, to the training paths of `data`.

    What it does depends neither on where it pauses nor on any limit, which only cuts it short.
    """

    def __init__(
        self,
        predictor: Predictor,
        data: Dataset,
        loss: Loss,
        start_engine: Callable[[Learner], Minimiser],
        generate: Callable[[Tensor, int], Tensor],
        progress: Progress | None = None,
    ) -> None:
        self.predictor, self.paths, self.context, self.loss = predictor, with_rest(data), data.context, loss
        self._measured = [len(path) for path in data.train]
        self._start_engine, self._generate = start_engine, generate
        self._running: tuple[WindowLearner, Minimiser] | None = None
        self._model = WindowLearner(predictor, Batch.of(self.paths[:1]))  # to read and set the weights
        self.progress = progress or self._beginning()
        if self.progress.has_memory and not self.progress.rereads:
            self.paths = with_rest(data, holds_longer=True)
        self._longest = max(map(len, self.paths)) - self.context

    def _beginning(self) -> Progress:
        """A model that has been fitted before keeps its units."""
        model, columns = self.predictor, self.paths[0].shape[1]
        with model.keeping_modes():
            model.eval()
            tried = units.candidates(model, self.paths) if model.units is None else model.units[None].cpu()
            traits = units.has_memory(model, columns), units.rereads(model, columns)
            return Progress(self._model.weights(), tried, *traits)

    @property
    def is_done(self) -> bool:
        return self.progress.stage == DONE

    def drop_engine(self) -> None:
        """After a change to something that it has compiled in."""
        self._running = None

    def advance(self, count: int) -> np.ndarray:
        """Takes up to `count` gradients, and returns the loss after each.

        It leaves the model as the best candidate so far, or as the latest while none has been judged.
        """
        losses, progress = np.zeros(0), self.progress
        with self.predictor.keeping_modes():
            self.predictor.eval()
            while len(losses) < count and not self.is_done:
                progress.attempt = attempt = progress.attempt or Attempt(self._starting_point())
                losses = np.r_[losses, self._advance_stage(attempt, count - len(losses))]
                self._show(progress.best if progress.best and progress.best.stage else attempt.current)
        return losses

    def settle(self) -> float:
        """Leaves the model as the best candidate, the stage under way included, and returns its loss."""
        best, attempt = self.progress.best, self.progress.attempt
        if attempt and (latest := self._judged(attempt.current)).error < (best.error if best else math.inf):
            best = latest
        if best:
            self._show(best)
        return best.loss if best else math.inf

    def _show(self, candidate: Candidate) -> None:
        self._model.set_weights(candidate.weights)
        self.predictor.units = candidate.units.to(self.predictor.like, copy=True)

    def _judged(self, candidate: Candidate) -> Candidate:
        self._show(candidate)
        dim, rereads = self.predictor.dim, self.progress.rereads
        squares = free_run.squared_errors(self._generate, self.paths, self.context, dim, rereads)
        error = free_run.overall(squares) if math.isfinite(candidate.loss) else math.inf
        return replace(candidate, error=error, growing=free_run.growing_steps(squares))

    def _starting_point(self) -> Candidate:
        progress, start = self.progress, STAGES[self.progress.stage].start
        if start is Start.BEST and progress.best:
            return replace(progress.best, stage=progress.stage)
        return Candidate(progress.first, progress.units[int(start is Start.OTHER)], progress.stage)

    @property
    def _stage(self) -> Stage:
        index, best = self.progress.stage, self.progress.best
        return STAGES[best.stage if index == REFIT and best else index]

    @property
    def _training_paths(self) -> Paths:
        if self.progress.is_noisy and self.progress.stage != REFIT:
            return windows.without_a_fifth(self.paths, self.context, self._measured)
        return self.paths

    def _learner(self, counted: Paths | None = None) -> WindowLearner:
        """That of the present stage. `counted` says for each point whether its prediction counts."""
        stage, paths, context = self._stage, self._training_paths, self.context
        objective = NextStep() if stage.forcing == 1 else Rollout(stage.forcing)
        objective.loss = self.loss
        if counted:
            paths = [np.c_[path, flags] for path, flags in zip(paths, counted, strict=True)]
        if stage.forcing < 1:
            cut = windows.overlapping(paths, context, max(stage.length, context))
        elif self.progress.has_memory:
            cut = windows.for_memory(paths, context)
        else:
            cut = windows.cut(paths, context, windows.LONG, windows.LONG)
        batch = Batch.of(sorted(cut, key=len, reverse=True), context)  # so that a vector's are of a length
        if counted:
            batch = batch._replace(points=batch.points[..., :-1], chosen=batch.points[:, 1:, -1] > 0)
        return WindowLearner(self.predictor, batch.like(self.predictor.like), WARM_UP, objective)

    def _method(self, weights: Tensor) -> QuasiNewton:
        """It finds the likeliest weights, for noise of unknown size and a Gaussian prior on each matrix."""
        prior = NOISY_PRIOR if self.progress.is_noisy else PRIOR
        parts = self._model.parameters.values()
        precisions = [np.full(len(flat([p])), prior * p[0].numel() if p.ndim > 1 else 0) for p in parts]
        terms = windows.steps_of(self._training_paths, self.context) * self.predictor.dim
        decay = np.concatenate(precisions) * (2 if self.loss.is_distance else 1) / terms
        weights = weights if weights.isfinite().all() else self.progress.first
        return QuasiNewton.at(weights.double().numpy(), decay, FLOOR * self.loss.is_distance)

    def _advance_stage(self, attempt: Attempt, count: int) -> np.ndarray:
        """Up to `count` gradients of the warm-up, or of BFGS as far as the next look."""
        current, index = attempt.current, self.progress.stage
        self._show(current)
        if self._running is None:
            shown = [~flags for flags in self._hidden()] if index == NOISE_TEST else None
            self._running = (learner := self._learner(shown)), self._start_engine(learner)
        learner, engine = self._running
        warm_up = 0 if STAGES[index].start is Start.BEST else WARM_UP.steps
        if attempt.taken < warm_up:
            if attempt.moments is not None:
                learner.write(torch.cat([learner.read()[:1].cpu(), attempt.moments]), attempt.taken)
            [losses] = engine.advance(attempt.taken + count)
            current.weights, current.loss = learner.weights(), float(losses[-1])
            attempt.moments, attempt.taken = learner.read()[1:].cpu(), attempt.taken + len(losses)
            if index == NOISE_TEST and attempt.taken == warm_up:
                attempt.least = attempt.warm = self._hidden_error(current)
            return losses
        attempt.method = method = attempt.method or self._method(current.weights)
        losses = engine.minimise(method, min(count, LOOK - (attempt.taken - warm_up) % LOOK))
        current.weights, current.loss = torch.tensor(method.weights).to(current.weights), method.loss
        attempt.taken += len(losses)
        if method.is_stuck or (attempt.taken - warm_up) % LOOK == 0:
            self._look(attempt, method)
        return losses

    def _hidden(self) -> Paths:
        return windows.every_eighth(self.paths, self.context)

    def _hidden_error(self, candidate: Candidate) -> float:
        """The mean squared error one step ahead, at the points that the test for noise does not train on."""
        self._show(candidate)
        learner = self._learner(self._hidden())
        learner.objective.loss = Loss()
        with torch.no_grad(), seeded(0):
            return learner.loss().item() if learner.terms else 0.0

    def _look(self, attempt: Attempt, method: QuasiNewton) -> None:
        """Ends the stage if it has stopped improving."""
        progress = self.progress
        fall, attempt.value = attempt.value - method.value, method.value
        needed = CLEAN_PROGRESS if not progress.is_noisy and method.loss < CLEAN else PROGRESS
        is_brief = progress.stage == REFIT and self._longest <= 2 * windows.LONG
        ends = method.is_stuck or not fall > needed or is_brief
        if progress.stage == NOISE_TEST:
            ends = self._tells_noise(attempt, ends)
        elif ends or progress.is_noisy:
            self._consider(attempt)
        if ends or attempt.idle >= IDLE_LOOKS:
            is_miss = STAGES[progress.stage].start is Start.BEST and not attempt.has_helped
            progress.misses = progress.misses + 1 if is_miss else 0
            progress.stage = next_stage(progress, self._longest)
            progress.attempt = self._running = None

    def _tells_noise(self, attempt: Attempt, must: bool) -> bool:
        """Whether the test is over. Data is noisy if the error at the hidden points stays high."""
        error, before = self._hidden_error(attempt.current), attempt.least
        is_exact = self.loss.is_distance and attempt.current.loss < CLEAN
        is_clean = error < CLEAN or (is_exact and error < NOISELESS * attempt.warm)
        attempt.least = error
        if not (is_clean or must) and error < before * math.exp(-CLEAN_PROGRESS):
            return False
        self.progress.is_noisy, self.progress.best = not is_clean, attempt.current if is_clean else None
        return True

    def _consider(self, attempt: Attempt) -> None:
        """Keeps the stage's candidate if its free run is the best so far."""
        progress, found, best = self.progress, self._judged(attempt.current), self.progress.best
        margin = 1 / GAIN if progress.stage == REFIT else GAIN
        is_first = best is None or best.stage == NOISE_TEST
        if is_first or (best and found.error < margin * best.error and not self._overfits(found, best)):
            progress.best, attempt.has_helped = found, True
        attempt.idle = 0 if found.error < GAIN * attempt.least else attempt.idle + 1
        attempt.least = min(attempt.least, found.error)

    def _overfits(self, found: Candidate, best: Candidate) -> bool:
        """Whether it has cured the drift along a long, clean, driven record at the cost of single steps.

        An error that grows through much of the record is a few numbers, which chance features of the inputs
        can explain. Such a model goes astray on any other input.
        """
        is_driven = self.paths[0].shape[1] > self.predictor.dim
        drifts = best.error > EXACT and FEW_RUNS * best.growing > windows.steps_of(self.paths, self.context)
        if self.progress.is_noisy or self._longest < LONG_RECORD or not (is_driven and drifts):
            return False
        best.step_error, error = min(best.step_error, self._step_error(best)), self._step_error(found)
        found.step_error = min(best.step_error, error)
        return not error <= LOST * best.step_error

    def _step_error(self, candidate: Candidate) -> float:
        self._show(candidate)
        cut = sorted(windows.cut(self.paths, self.context, windows.LONG, windows.LONG), key=len, reverse=True)
        learner = WindowLearner(self.predictor, Batch.of(cut, self.context), objective=NextStep())
        with torch.no_grad(), seeded(0):
            return learner.loss().item()
