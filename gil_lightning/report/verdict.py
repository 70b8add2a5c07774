"""An Answer in words: one sentence a model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gil_lightning.question.compare import Comparison
from gil_lightning.question.curves import Curves, runs_for_its_epochs
from gil_lightning.question.extrapolate import FURTHEST
from gil_lightning.question.goal import Goal
from gil_lightning.report.panel import Line, Panel, results_of
from gil_lightning.report.words import (
    counted,
    listed,
    number,
    percent,
    printable,
    rounded,
    span,
    summary_text,
)

MOST_COMPARED = 3  # with the leader, in words
DEFINITION = "A model's need is the amount of training data from which its median seed meets the goal."


@dataclass(frozen=True)
class Verdict:
    """The answer for one data, in sentences."""

    data: str
    text: str  # the goal, or all that there is to say
    sentences: Sequence[str] = ()
    notes: Sequence[str] = ()  # what to know before quoting it
    advice: str = ""  # which model to use
    commands: Sequence[str] = ()  # that train and export it

    def __str__(self) -> str:
        """As plain text, a sentence to a line."""
        lines = filter(None, (*self.sentences, *self.notes, self.advice, *(f"  {c}" for c in self.commands)))
        return "\n  ".join([f"{self.data}: {self.text}", *lines])


def verdict(panel: Panel) -> Verdict:
    if not panel.ranked:
        return Verdict(panel.label, "no run has finished.")
    if any(line.curves.need for line in panel.ranked):
        text = f"the goal is {goal_text(panel)}."
        sentences = [sentence(name(line), line.curves, panel.answer.is_below_noise) for line in panel.ranked]
    else:
        size = panel.shared_size
        given = "one drawing" if panel.is_drawing else amount_words(panel.unit, size)
        text = f"{panel.score.title} from {given}" + (
            ", which is also what is scored." if panel.is_drawing else "."
        )
        sentences = [
            f"{name(ln)} scores {summary_text(ln.estimate(panel.score, size))}." for ln in panel.ranked
        ]
    leader = next(iter(panel.ranked))
    compared = [(b, one) for a, b, one in panel.pairs if a is leader and not math.isnan(one.low)]
    if len(close := [name(line) for line, found in compared if not found.apart]) > 1:
        seeds = counted(len(leader.seeds), "seed")
        sentences.append(f"With {seeds}, {name(leader)} cannot be told apart from {listed(close)}.")
        compared = [pair for pair in compared if pair[1].apart]
    sentences += [comparison_text(panel, leader, *pair) for pair in compared[:MOST_COMPARED]]
    return Verdict(panel.label, text, sentences, [*_about_the_goal(panel), *_about_the_runs(panel)])


def name(line: Line) -> str:
    """A line's label as the subject of a sentence."""
    model, _, settings = line.label.partition(", ")
    return f"{model} ({settings})" if settings and "=" in settings else line.label


def goal_text(panel: Panel) -> str:
    goal, value = panel.goal, number(panel.answer.goal_value())
    if goal.score.share:
        return f"{goal.score.title} of {1 - goal.limit:.10g} or more"
    if goal.in_units:
        return f"{goal.score.title} under {goal}"
    if is_balanced(panel):
        return (
            f"{goal.score.title} under {goal} of standing still, with the axes weighed alike (about {value})"
        )
    return f"{goal.score.title} under {goal} of standing still" + f" ({value})" * (value != "n/a")


def is_balanced(panel: Panel) -> bool:
    """Whether the goal is judged with the axes weighed alike, so that its value in units is approximate."""
    return not panel.goal.in_units and any(map(panel.score.is_balanced, results_of(panel.runs)))


def error_text(goal: Goal, error: float) -> str:
    """A value of `Goal.error` in words, with the score's name."""
    if math.isinf(error):
        return "it runs away"
    if goal.score.share:
        return f"{goal.score.title} {number(1 - error)}"
    return f"{goal.score.title} {number(error) if goal.in_units else f'{percent(error)} of standing still'}"


def sentence(model: str, curves: Curves, below_noise: bool = False) -> str:
    """What one model needs, or why it misses the goal."""
    goal, need = curves.goal, curves.need
    if not need:
        return f"{model} has no {goal.score.title}."
    most, reached = amount_words(curves.unit, curves.largest), error_text(goal, curves.final_error)
    match curves.state:
        case "met":
            aim = f"predict within {goal}" if goal.in_units and goal.score.name == "rmse" else "meet the goal"
            return f"{model} needs {_amount_text(curves)} to {aim}."
        case "diverged":
            return f"{model} diverges, even with {most}; try {_remedy(curves, below_noise=False)}."
        case "unfitted":
            there = "" if math.isnan(e := curves.training_error) else f" ({error_text(goal, e)} there)"
            return (
                f"{model} did not fit its own training data{there}, so nothing can be said of how much it "
                f"takes; try {_remedy(curves, below_noise)}."
            )
        case "missed":
            return f"{model} misses the goal with {most} ({reached}); " + (
                "it may not have fitted, so try recipe=fit."
                if math.isnan(curves.fitted) and runs_for_its_epochs(curves.results[0].config)
                else "its curve does not yet show whether more would help."
            )
        case "worsens":
            best = amount_words(curves.unit, curves.best_amount)
            return (
                f"{model} misses the goal, and does worse with {most} than with {best}, "
                "so the cause lies elsewhere."
            )
        case "levelled":
            return (
                f"{model} has levelled off above the goal ({reached} with {most}): more is unlikely to help."
            )
    some = f", though {curves.seeds_met} of {need.seeds} seeds met the goal" if curves.seeds_met else ""
    return f"{model} needs {_amount_text(curves)}{some}{_forecast_text(curves)}."


def need_text(curves: Curves, rate: float | None = None, noun: str = "") -> str:
    """Such as `3 [2, 5]`, `at most 25` or `more than 8`. `rate` turns the amounts into another unit."""
    if not (need := curves.need):
        return "n/a"
    text = _converted(need.value if math.isfinite(need.value) else need.missed, rate) + noun
    if math.isinf(need.value):
        text = f"more than {text}"
    elif not need.missed and need.value > 1:
        text = f"at most {text}"
    if not need.level or need.beyond or (not need.most and need.high > 1):
        return text
    high = _converted(need.high, rate) if math.isfinite(need.high) else f">{_converted(need.most, rate)}"
    return f"{text} [{_converted(need.low, rate)}, {high}]"


def _converted(amount: float, rate: float | None) -> str:
    return f"{amount:.0f}" if rate is None else rounded(amount * rate)


def amount_words(unit: str, amount: float) -> str:
    return f"{amount:.0f}{_noun(unit, amount)}"


def _noun(unit: str, amount: float) -> str:
    return " " + ({"trajectories": "trajectory", "points": "point"}.get(unit, unit) if amount == 1 else unit)


def time_unit(curves: Curves) -> str:
    return f" {printable(curves.results[-1].time_unit or 'time units')}"


def _leading_unit(curves: Curves, amount: float) -> tuple[float | None, str]:
    """The rate and the noun that an amount is given in first: points go by the data's time, if it has one."""
    if curves.unit == "points" and (step := curves.in_every_unit(1).time) > 0:
        return step, time_unit(curves)
    return None, _noun(curves.unit, amount)


def _amount_text(curves: Curves) -> str:
    """The need in points, trajectories and the data's time."""
    assert curves.need
    amount = curves.need.value if math.isfinite(curves.need.value) else curves.need.missed
    (rate, noun), same, others = _leading_unit(curves, amount), curves.in_every_unit(amount), []
    if (rate or curves.unit != "points") and same.points > 0:
        others.append(amount_words("points", same.points))
    if curves.unit == "points" and same.trajectories > 0:
        share = f"{rounded(100 * same.trajectories)}% of the record"
        others.append(share if curves.is_one_record else f"{rounded(same.trajectories)} trajectories")
    if not rate and same.time > 0:
        others.append(rounded(same.time) + time_unit(curves))
    return (
        need_text(curves, rate, noun)
        + " of this data" * bool(rate)
        + f" ({', '.join(others)})" * bool(others)
    )


def _forecast_text(curves: Curves) -> str:
    if not (forecast := curves.extrapolation):
        return ""
    if math.isinf(forecast.value):
        return f", and improves so slowly that {FURTHEST} times as much may not do"
    rate, noun = _leading_unit(curves, forecast.value)
    value, low, high = (
        rounded(amount * (rate or 1)) for amount in (forecast.value, forecast.low, forecast.high)
    )
    high = high if math.isfinite(forecast.high) else "no limit"
    return f"; by its learning curve, about {value}{noun} [{low}, {high}] should do"


def _remedy(curves: Curves, below_noise: bool) -> str:
    run = curves.results[0].config
    if below_noise:
        return "a goal above the noise"
    if not run.trains_network:
        return "other settings of the model, which tune=16 looks for"
    if runs_for_its_epochs(run):
        return "recipe=fit, which trains until it converges" + ", with no epochs" * (
            "epochs" in run.settings(changed_only=True)
        )
    if 2 * curves.cut_short >= len(curves.deciding):
        return "more epochs" + ", or leave epochs out" * ("epochs" in run.settings(changed_only=True))
    return "a larger model, a longer context or tune=16"


def ratio_text(found: Comparison) -> str:
    """Such as `2.3 [1.6, 3.1]`. Near 1 it has the digits that show on which side it lies."""
    ratio, low, high = (
        rounded(x, 3 if abs(x - 1) < 0.1 else 2) for x in (found.ratio, found.low, found.high)
    )
    if math.isnan(found.ratio):
        return "n/a"
    bounds = "" if math.isnan(found.low) else f" [{low}, {high if math.isfinite(found.high) else 'no limit'}]"
    return "at least " * (found.at_least and not found.low <= 1) + ratio + bounds


def comparison_text(panel: Panel, first: Line, second: Line, found: Comparison) -> str:
    if found.amount is None:
        text = f"{name(second)} needs {ratio_text(found)} times as much as {name(first)}"
    else:
        text = f"With {amount_words(panel.unit, found.amount)}, the error of {name(second)} is "
        text += f"{ratio_text(found)} times that of {name(first)}"
    text += " on this test record" * found.one_test
    return text + ("." if found.apart else ", so the two cannot be told apart.")


def _about_the_goal(panel: Panel) -> Iterator[str]:
    answer = panel.answer
    if not panel.counts_examples:
        return
    if answer.is_below_noise:
        noise = error_text(panel.goal, answer.baseline_error("noise"))
        yield f"The goal is below the noise, which alone gives {noise}. Choose a looser goal."
    if what := answer.trivial_baseline:
        doing = "Standing still" if what == "still" else "Replaying a recording"
        error = error_text(panel.goal, answer.baseline_error(what))
        yield f"{doing} already meets the goal ({error}), with no model at all. Choose a stricter goal."
    if goal := answer.separating_goal:
        yield f"Every model meets the goal at once. The stricter goal={goal} separates them."


def _about_the_runs(panel: Panel) -> Iterator[str]:
    yield from _intervals(panel)
    if tuned := [line.curves.tuning for line in panel.ranked if line.curves.tuning]:
        yield f"Tuning looked at {span(tuned)} {panel.unit}. They count, so no tuned model's need is smaller."
    elif tuned := [line.tuning.examples for line in panel.ranked if line.tuning]:
        yield f"Tuning used {span(tuned)} other synthetic trajectories, which are not counted."
    if capped := [ln for ln in panel.ranked if ln.curves.cut_short and ln.curves.state in ("met", "short")]:
        runs = counted(sum(line.curves.cut_short for line in capped), "run")
        yield (
            f"{runs} of {listed(map(name, capped))} reached the limit of epochs before converging. "
            "More epochs may lower the need."
        )
    if diverged := sum(run.status == "diverged" for run in panel.runs):
        yield f"{counted(diverged, 'run')} diverged, which counts as missing the goal."
    if blown := [line for line in panel.ranked if line.curves.blown_up]:
        seen = "counts against it" if panel.score.long_run else f"{panel.score.title} does not see"
        runs = counted(sum(line.curves.blown_up for line in blown), "run")
        yield f"{runs} of {listed(map(name, blown))} blew up in the long run, which {seen}."
    if unscored := sum(math.isnan(panel.score.of(result)) for result in results_of(panel.runs)):
        yield f"Left out for want of the {panel.score.title}: {counted(unscored, 'finished run')}."
    if missing := sum(not run.result for run in panel.runs):
        yield f"Provisional: {missing} of {counted(len(panel.runs), 'run')} missing."


def _intervals(panel: Panel) -> Iterator[str]:
    """Sentences that give the true level of the needs' intervals, and what they cover."""
    stated = [line for line in panel.ranked if line.curves.state in ("met", "short")]
    kinds = defaultdict(list)
    for line in stated:
        kinds[_interval_text(line.curves, panel.is_recorded)].append(name(line))
    for text, names in kinds.items():
        yield f"For {listed(names)}, {text}." if len(kinds) > 1 else f"{text[0].upper()}{text[1:]}."
    several = [line.curves for line in stated if len(line.seeds) > 1]
    if any(curves.has_fixed_test for curves in several):
        yield "They hold for this training and test data. Other recordings may give another answer."
    elif any(curves.is_one_record for curves in several):
        yield "They hold for this record. Another record of the same system may give another answer."


def _interval_text(curves: Curves, is_recorded: bool) -> str:
    if not ((need := curves.need) and need.level):
        return "one seed gives no interval; seed=auto gives one"
    over = counted(need.seeds, "seed")
    if curves.has_fixed_test:
        over += " that share their test data"
    elif is_recorded:
        parts = "stretches of the record" if curves.is_one_record else "separate sets of recordings"
        over += f" scored on {need.samples} {parts}"
    return f"the brackets are {need.level:.0%} intervals, from {over}"
