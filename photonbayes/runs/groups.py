"""Inputs that share one fit, which is kept on disk so that a later run goes on with the very same."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from ..engine.tiling import contiguous_cell, grid
from ..errors import InputError, PhotonBayesError
from ..io.stack import Stack
from ..progress import Progress
from ..threads import stop_if_cancelled
from .records import fingerprint
from .settings import Settings
from .tasks import Task


@dataclass(frozen=True, eq=False)
class Group:
    tasks: Sequence[Task]
    path: Path
    """The file of the model."""

    @property
    def name(self) -> PurePath:
        return self.tasks[0].name

    @property
    def pixels(self) -> int:
        return sum(task.stack.size for task in self.tasks)

    def fit(self, fail: Callable[[Task, PhotonBayesError], None], progress: Progress) -> None:
        """Fit and save the model. Files that cannot be used are reported and left out."""
        tasks = self.tasks
        while tasks:
            try:
                recipe, stacks = tasks[0].settings.part_recipe, [task.stack for task in tasks]
                recipe.fit(stacks, [task.mask for task in tasks], progress).save(self.path)
                return
            except PhotonBayesError as error:
                flaws = {task: flaw for task in tasks if len(tasks) > 1 and (flaw := _flaw(task.stack))}
                flaws = flaws or dict.fromkeys(tasks, error)
            for task, flaw in flaws.items():
                fail(task, flaw)
            tasks = [task for task in tasks if task not in flaws]


def grouped(tasks: Sequence[Task], settings: Settings) -> list[Group]:
    """Sort tasks by the fit that they get, and tell each the name of its model."""
    members: dict[object, list[Task]] = {}
    for task in tasks:
        members.setdefault(settings.model or settings.fit_key(task.job, task.stack), []).append(task)
    groups = []
    for together in members.values():
        name = str(settings.model.absolute()) if settings.model else _model_name(together)
        for task in together:
            task.model_name = name
        groups.append(Group(together, settings.model or together[0].output.folder / name))
    return groups


def _model_name(tasks: Sequence[Task]) -> str:
    """Files that are added or mended later join the fit of the others, so that all stay comparable."""
    if not tasks[0].output.overwrite:
        for task in tasks:
            name, earlier = task.earlier.model, task.earlier.fingerprints
            same = all(earlier.get(key) == task.fingerprints[key] for key in ("input", "fit"))
            if name and same and (tasks[0].output.folder / name).is_file():
                return name
    return (
        f"model/{fingerprint([[task.fingerprints[key] for key in ('input', 'fit')] for task in tasks])}.npz"
    )


def _flaw(stack: Stack) -> PhotonBayesError | None:
    """Why a stack cannot take part in a fit, if it cannot."""
    try:
        for region in grid(stack.shape, contiguous_cell(stack.shape, 2**22)):
            stop_if_cancelled()
            if math.inf in np.abs(stack[region]):
                raise InputError(f"{stack.name} holds infinite values. Set them to NaN to leave them out.")
    except PhotonBayesError as error:
        return error
    return None
