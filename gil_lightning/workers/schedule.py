"""From runs to jobs: on which device each trains, and beside which others."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import NamedTuple

from gil_lightning.config import RunConfig
from gil_lightning.engines.adam import Optimiser
from gil_lightning.store import RunFolder
from gil_lightning.utils.errors import UserError
from gil_lightning.workers.cost import WORKER_BYTES, Cost, data_bytes, is_fitted, shared_seconds
from gil_lightning.workers.inputs import Shape
from gil_lightning.workers.job import Job

PACK_SHARE = 0.7  # of a GPU's free memory
CPU_PACK_BYTES = 1e9
PACK_RUNS = 200  # each holds a lock, and so an open file
MAY_DIFFER = {
    "seed",
    "n_seq",
    "n_points",
    "epochs",
    *(field.name for field in fields(Optimiser)),
}  # within a job


@dataclass(frozen=True)
class Planned:
    run: RunConfig
    shape: Shape
    folder: RunFolder


class Costed(NamedTuple):
    """A run's folder with its estimated cost."""

    folder: RunFolder
    cost: Cost


def may_use_gpu(run: RunConfig) -> bool:
    """Whether it may train on a GPU. A small model cannot fill one, so `torch` must be told to."""
    engines = {"cpu": (), "auto": ("auto", "packed"), "gpu": ("auto", "packed", "torch")}
    return run.trains_network and not is_fitted(run) and run.engine in engines[run.accelerator]


def _job(members: list[Costed], gpu: int | None = None) -> Job:
    costs = [member.cost for member in members]
    engine, sizes = costs[0].engine, [cost.training_bytes for cost in costs]
    memory = WORKER_BYTES + sum(data_bytes(cost.run, cost.shape) for cost in costs)
    memory += 0 if gpu is not None else sum(sizes) if engine == "packed" else max(sizes)
    folders = tuple(str(member.folder.path) for member in members)
    return Job(folders, engine, gpu, shared_seconds(costs, gpu is not None), memory)


def _families(members: Iterable[Costed], packed: bool) -> list[list[Costed]]:
    """Groups of runs that could share a job. Those of a pack may also differ in their rate of dropout."""
    families = defaultdict(list)
    for member in members:
        run = member.cost.run
        shared = {key: value for key, value in run.settings().items() if key not in MAY_DIFFER}
        shared |= {"p_drop": bool(run.p_drop)} if packed else {}
        shared |= {"alone": member.folder} if is_fitted(run) else {}
        families[repr((shared, run.accelerator, run.validations, run.checkpoint_seconds))].append(member)
    return list(families.values())


def _finish(jobs: list[Job], workers: int) -> float:
    """When the last job ends, if the longest start first."""
    ends = [0.0] * workers
    for seconds in sorted((job.seconds for job in jobs), reverse=True):
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def _vectors(family: list[Costed], most: int) -> list[Job]:
    """Up to `most` runs a job, whose trajectories fit the lanes of one vector, wherever that saves time."""
    lanes, jobs = family[0].cost.lanes, []
    groups: list[list[Costed]] = []
    with_free: dict[int, list[list[Costed]]] = defaultdict(list)  # by the number of free lanes
    for member in sorted(family, key=lambda member: (-member.cost.run.epochs, -member.cost.shape.paths)):
        count = member.cost.shape.paths
        if free := next((free for free in range(count, lanes) if with_free[free]), 0):
            group = with_free[free].pop()
        else:
            groups.append(group := [])
        group.append(member)
        if len(group) < most:
            with_free[(free or lanes) - count].append(group)
    for group in groups:
        saves = (job := _job(group)).seconds <= sum(member.cost.seconds for member in group)
        jobs += [job] if saves else [_job([member]) for member in group]
    return jobs


def _packs(family: list[Costed], room: float, at_least: int = 1) -> list[list[Costed]]:
    """Packs of runs. Each run, the largest first, goes into the emptiest pack that has room."""
    packs: list[list[Costed]] = [[] for _ in range(min(at_least, len(family)))]
    used = [0.0] * len(packs)
    for member in sorted(family, key=lambda member: -member.cost.shape.paths):
        size = member.cost.training_bytes
        fitting = [
            i
            for i, pack in enumerate(packs)
            if not pack or (used[i] + size <= room and len(pack) < PACK_RUNS)
        ]
        if not fitting:
            fitting, packs, used = [len(packs)], [*packs, []], [*used, 0.0]
        index = min(fitting, key=used.__getitem__)
        packs[index].append(member)
        used[index] += size
    return packs


def cpu_jobs(members: list[Costed], workers: int | None) -> list[Job]:
    """Runs share vectors as far as that ends the sweep sooner. Without `workers`, each job has a core."""
    to_pack = _families((member for member in members if member.cost.engine == "packed"), True)
    jobs = [_job(pack) for family in to_pack for pack in _packs(family, CPU_PACK_BYTES)]
    families = _families((member for member in members if member.cost.engine != "packed"), False)
    widest = max((member.cost.lanes for member in members), default=1) if workers else 1
    options = [
        jobs + [job for family in families for job in _vectors(family, 2**power)]
        for power in range(widest.bit_length())
    ]
    return min(options, key=lambda option: _finish(option, workers or 1))


def _gpu_jobs(family: list[Costed], gpus: dict[int, int], busy: dict[int, float]) -> list[Job] | None:
    """Each run goes to the GPU that would be idlest, of those that hold it. None if one fits nowhere."""
    shares: dict[int, list[Costed]] = defaultdict(list)
    load = dict(busy)
    for member in sorted(family, key=lambda member: -member.cost.shape.paths):
        if not (roomy := [gpu for gpu in gpus if member.cost.training_bytes <= PACK_SHARE * gpus[gpu]]):
            return None
        shares[gpu := min(roomy, key=load.__getitem__)].append(member)
        load[gpu] += shared_seconds([member.cost], True) / len(family)
    if family[0].cost.engine != "packed":
        return [_job([member], gpu) for gpu, share in shares.items() for member in share]
    return [
        _job(pack, gpu) for gpu, share in shares.items() for pack in _packs(share, PACK_SHARE * gpus[gpu])
    ]


def schedule(
    members: list[Costed], on_gpu: Callable[[Cost], Cost | None], gpus: dict[int, int], workers: int | None
) -> list[Job]:
    """The jobs, the longest first. `members` are costed for the CPU, and `gpus` holds free bytes."""
    staying = [member for member in members if not (gpus and may_use_gpu(member.cost.run))]
    jobs, busy = [], dict.fromkeys(gpus, 0.0)
    for family in _families((member for member in members if gpus and may_use_gpu(member.cost.run)), True):
        run = family[0].cost.run
        moved = [Costed(folder, there) for folder, cost in family if (there := on_gpu(cost))]
        offer = _gpu_jobs(moved, gpus, busy) if moved else None
        if offer is None and run.accelerator == "gpu":
            need = max(member.cost.training_bytes for member in moved) / PACK_SHARE
            raise UserError(
                f"A run of model={run.model.name} needs about {need / 1e9:,.1f} GB on the GPU, which has "
                f"{max(gpus.values()) / 1e9:,.1f} GB free. Lower data.steps or n_seq, or use accelerator=cpu."
            )
        is_told = run.accelerator == "gpu" or run.engine == "packed"
        if offer and (
            is_told or _finish(offer, len(gpus)) < _finish(cpu_jobs(family, workers), workers or 1)
        ):
            jobs += offer
            for job in offer:
                busy[job.gpu or 0] += job.seconds
        else:
            staying += family
    return sorted(jobs + cpu_jobs(staying, workers), key=lambda job: -job.seconds)
