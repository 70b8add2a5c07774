"""The paper's figures and tables, and the audit against them, from whichever of their runs a study holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gil_lightning.question.rows import ranges
from gil_lightning.question.statistics import ratio_range
from gil_lightning.report.curves import Published, curves_grid, draw_curves
from gil_lightning.report.figure import Picture
from gil_lightning.report.panel import DTW, Line, Panel
from gil_lightning.report.paths import PathPlot, drawing_picture, median_run, plots_picture, run_plot
from gil_lightning.report.published import CITATION, SYSTEMS, Role, departures, published, system_of
from gil_lightning.report.score_tables import records_of, spread
from gil_lightning.report.table import Block, Table
from gil_lightning.report.words import assignments, listed, number, summary_text
from gil_lightning.store.identity import variant

MODELS = ("rnn", 0.0), ("transformer", 0.0)
ROLES = (*MODELS, ("transformer", 0.3), ("transformer", 0.1), ("transformer", 0.01))  # as the tables' columns
PATH_SIZES = (1, 3, 9, 50)
AUDITED = {"model.position", "model.h0"}


@dataclass
class Attractor:
    system: str
    panel: Panel
    stated: bool  # only then do the published values apply
    roles: dict[Role, Line]

    def view(self, *roles: Role) -> Panel:
        return replace(self.panel, lines=[self.roles[role] for role in roles if role in self.roles])

    def published(self, role: Role) -> dict[int, tuple[float, float]]:
        return published(self.system, role) if self.stated else {}

    def audited(self, model: str) -> list[Line]:
        return [
            ln for ln in _untuned(self.panel) if ln.config.model.kind == model and _own_changes(ln) <= AUDITED
        ]


def _untuned(panel: Panel) -> list[Line]:
    """The lines that were neither tuned nor trained with recipe=fit."""
    return [
        ln for ln in panel.lines if not ln.tuning and ln.runs[0].settings.get("recipe", "paper") == "paper"
    ]


def _own_changes(line: Line) -> set[str]:
    return {key for key in variant(line.config) if key.startswith(("model.", "p_"))}


def attractors(panels: list[Panel]) -> list[Attractor]:
    """For each of the paper's systems and models, the runs nearest to what it states."""
    found = []
    for system in SYSTEMS:
        panel = next(
            (panel for panel in panels if system_of(panel.config) == system and panel.unit == "trajectories"),
            None,
        )
        if panel:
            roles: dict[Role, Line] = {}
            for line in _untuned(panel):  # those with the fewest changed settings come first
                role = line.config.model.kind, float(str(line.runs[0].settings.get("p_drop", 0)))
                if role in ROLES and _own_changes(line) <= {"p_drop"}:
                    roles.setdefault(role, line)
            found.append(Attractor(system, panel, not departures(panel.config), roles))
    return found


def figure5_panel(panels: list[Panel]) -> Panel | None:
    both = {model for model, _ in MODELS}
    return next(
        (p for p in panels if p.is_drawing and both <= {ln.config.model.kind for ln in p.lines}), None
    )


def paper_artifacts(panels: list[Panel]) -> Iterator[Picture | Table]:
    found = attractors(panels)
    both = [one for one in found if set(MODELS) <= one.roles.keys()]
    if both:
        yield _curves(both, "figure1", "Figure 1. DTW against N, RNN and Transformer", MODELS)
    if drawn := [one for one in both if set(PATH_SIZES) & set(one.view(*MODELS).sizes)]:
        yield _figure2(drawn)
    if len(found) == len(SYSTEMS) and all(any(run.result for run in one.panel.runs) for one in found):
        yield _figure3(found)
    if dropout := [one for one in found if one.roles.keys() - set(MODELS)]:
        yield _curves(dropout, "figure4", "Figure 4. DTW against N, by dropout rate", tuple(sorted(ROLES)))
    if drawing := figure5_panel(panels):
        yield drawing_picture(drawing, "figure5", "Figure 5. Learning from one drawing")
    yield from map(_table, both)
    audited = [
        one
        for one in found
        if one.stated and any(_own_changes(ln) for m, _ in MODELS for ln in one.audited(m))
    ]
    if audited:
        yield _audit_picture(audited)
        yield _audit_table(audited)


def _caption(views: list[Panel]) -> str:
    changed = {
        text: None
        for view in views
        for line in view.lines
        for text in assignments(
            {k: v for k, v in variant(line.config).items() if k not in _own_changes(line)}
        )
        if not text.startswith("engine=")
    }
    return spread(views) + (f" Unlike the paper's, these runs have {listed(changed)}." if changed else "")


def _curves(found: list[Attractor], name: str, title: str, roles: tuple[Role, ...]) -> Picture:
    grid = curves_grid(len(found))
    compared = roles == MODELS and any(one.stated for one in found)
    for axes, one in zip(grid.axes, found, strict=True):
        theirs: list[Published] = [
            (f"{role[0]}, published", one.roles[role].style.colour, one.published(role))
            for role in roles
            if compared and one.stated
        ]
        draw_curves(grid, axes, one.view(*roles), DTW, theirs)
    caption = _caption([one.view(*roles) for one in found])
    return grid.finish(name, title, caption + f" Pale: published ± standard error ({CITATION})." * compared)


def _figure2(found: list[Attractor]) -> Picture:
    sizes = [n for n in PATH_SIZES if any(n in one.view(*MODELS).sizes for one in found)]
    groups = [[_path_plot(one, one.roles[role], n) for role in MODELS for n in sizes] for one in found]
    caption = "Generated paths in colour over dotted true paths, for the median seed."
    return plots_picture("figure2", "Figure 2. Generated paths", caption, groups, max(len(sizes), 2))


def _path_plot(one: Attractor, line: Line, size: int) -> PathPlot:
    goal = one.panel.goal_for(DTW)
    plot = run_plot(line, median_run(line, goal, size), goal, f"N = {size}")
    return replace(plot, titles=(f"{one.panel.label}: {line.label}", *plot.titles[1:]))


def _figure3(found: list[Attractor]) -> Picture:
    groups = [
        [
            PathPlot(
                (one.panel.label,),
                min(one.panel.runs, key=lambda run: (not run.result, run.config.seed)),
                ("examples",),
            )
        ]
        for one in found
    ]
    return plots_picture(
        "figure3", "Figure 3. The two attractors", "True trajectories and their starts.", groups, 2
    )


def _table(one: Attractor) -> Table:
    roles = [role for role in ROLES if role in one.roles]
    view = one.view(*roles)
    header, records = ["N"], []
    rows = {size: [str(size)] for size in view.sizes}
    for role, line in zip(roles, view.lines, strict=True):
        header += [line.label, "published"] if one.stated else [line.label]
        for size, row in rows.items():
            ours, theirs = line.estimate(DTW, size), one.published(role).get(size)
            row.append(summary_text(ours) if size in line.cells else "not run")
            row += [f"{theirs[0]} ± {theirs[1]}" if theirs else ""] * one.stated
            printed = dict(zip(("published_mean", "published_se"), theirs or (None, None), strict=True))
            records.append(records_of(view, line, DTW, [size])[0] | printed)
    caption = _caption([view])
    if not one.stated:
        caption += " The data is not as the paper states it, so the published values do not apply."
    else:
        caption += f" Beside each model, its published mean ± standard error ({CITATION})."
        if one.system == "cyclic" and ("transformer", 0.1) in roles and 7 in rows:
            caption += " The published cell for N = 7, p_drop=0.1 repeats the one without dropout."
    index = list(SYSTEMS).index(one.system) + 1
    blocks = [Block("", header, list(rows.values()))]
    return Table(f"table{index}", f"Table {index}. DTW on {view.label}", caption, blocks, records)


def _audit_picture(found: list[Attractor]) -> Picture:
    roles = [role for role in MODELS if any(one.audited(role[0]) for one in found)]
    grid = curves_grid(len(found) * len(roles), 2)
    pairs = [(one, role) for one in found for role in roles]
    views = [
        replace(one.panel, label=f"{one.panel.label}: {r[0]}", lines=one.audited(r[0])) for one, r in pairs
    ]
    for axes, view, (one, role) in zip(grid.axes, views, pairs, strict=True):
        draw_curves(grid, axes, view, DTW, [("published", "black", one.published(role))])
    caption = f"{_caption(views)} Grey: published ± standard error ({CITATION})."
    return grid.finish("audit", "Audit: variants over the published curves", caption)


def _audit_table(found: list[Attractor]) -> Table:
    blocks, records = [], []
    for one in found:
        rows = []
        for role in MODELS:
            for line in one.audited(role[0]):
                theirs = one.published(role)
                ours = {n: line.estimate(DTW, n) for n in line.cells if n in theirs}
                means = {n: (ours[n].mean, theirs[n][0]) for n in ours if ours[n].seeds}
                if not means:
                    rows.append([line.label, "missing" if ours else "n/a", "", "", ""])
                    continue
                values = dict(
                    zip(("median_ratio", "lowest", "highest"), ratio_range(means.values()), strict=True)
                )
                missing = sum(cell.missing for cell in ours.values())
                sizes = ranges(means) + (f" ({missing} missing)" if missing else "")
                rows.append([line.label, *map(number, values.values()), sizes])
                records.append({"data": one.panel.label, "model": line.label} | values | {"n": sizes})
        blocks.append(Block(one.panel.label, ["model", "median ratio", "lowest", "highest", "over N"], rows))
    caption = (
        f"Our mean DTW divided by the published one ({CITATION}), over the N that both have. "
        "A ratio near 1 is a resemblance: it does not show what the authors ran."
    )
    return Table("audit", "Audit: ratio to the published DTW", caption, blocks, records)
