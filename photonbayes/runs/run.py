"""A whole run: plan, fit, write. It goes on past a bad file, and does only what is left."""

from __future__ import annotations

import contextlib
import errno
import filecmp
import functools
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from ..api.model import Model
from ..engine.output import Span, value_span
from ..engine.writing import connected
from ..errors import FileError, InputError, PhotonBayesError
from ..files import atomic_path, clear_scratch, protect_inputs
from ..io.discovery import Job
from ..io.encoding import Encoding
from ..io.limits import listed
from ..io.maps import check_disk, size_text
from ..progress import Meter, Progress
from ..threads import parallel_map, thread_count, use_threads
from .groups import Group, grouped
from .records import fingerprint
from .settings import Settings
from .tasks import SMALL_PIXELS, Task

Item = TypeVar("Item")


class Reporter(Protocol):
    def say(self, message: str) -> None: ...

    def stage(self, name: str) -> contextlib.AbstractContextManager[Progress]: ...


@dataclass
class Outcome:
    written: list[Task] = field(default_factory=list)
    skipped: list[Task] = field(default_factory=list)
    failures: dict[str, PhotonBayesError] = field(default_factory=dict)


class Run:
    def __init__(self, settings: Settings, reporter: Reporter) -> None:
        self._settings, self._output, self._reporter = settings, settings.output, reporter
        self._outcome = Outcome()
        # Always from the file, so that a first run and a resumed one use the same numbers.
        self._model = functools.lru_cache(maxsize=32)(Model.load)

    def __call__(self, jobs: Sequence[Job]) -> Outcome:
        tasks = self._tasks(jobs)
        groups = grouped(tasks, self._settings)
        self._plan(tasks, groups)
        pending = [task for task in tasks if task.to_do]
        self._outcome.skipped = [task for task in tasks if not task.to_do]
        self._check_disk(pending)
        with connected(self._settings.scheduler if pending else None) as cluster:
            if cluster is not None and not cluster.threads:
                self._reporter.say("The scheduler has no workers yet. The maps are made when some arrive.")
            self._fit(groups)
            paths = {task: group.path for group in groups for task in group.tasks}
            encoding = self._encoding(pending, paths)

            def write(task: Task, progress: Progress) -> None:
                with self._guarded(task.job):
                    task.write(self._model(paths[task]), encoding, cluster, progress)
                    self._outcome.written.append(task)

            # With a cluster these threads mostly wait, and keep as many small inputs under way.
            with use_threads(min(max(cluster.threads, thread_count()), 64) if cluster else None):
                self._each("Writing maps", write, {task: task.part.size for task in self._sound(pending)})
        return self._outcome

    def _tasks(self, jobs: Sequence[Job]) -> list[Task]:
        settings = self._settings
        mask = settings.read_mask()
        model = None if settings.model is None else self._model(settings.model)
        contents = [values.tobytes() for values in (mask, *settings.camera_maps()) if values is not None]
        contents += [settings.model.read_bytes()] if settings.model else []
        fit = fingerprint(settings.of_fit(), buffers=contents)
        tasks = []
        for job in jobs:
            with self._guarded(job):
                tasks.append(Task.of(job, settings, mask, model, fit))
        self._protect(jobs, tasks)
        return tasks

    def _protect(self, jobs: Sequence[Job], tasks: Sequence[Task]) -> None:
        settings = self._settings
        targets = [task.path(summary) for task in tasks for summary in self._output.maps]
        targets += [path for task in tasks for path in (task.preview_path, task.record_path)]
        inputs = [file for job in jobs for file in job.files]
        protect_inputs(
            [*targets, *filter(None, [settings.save_model])], [*inputs, *filter(None, [settings.mask])]
        )

    def _plan(self, tasks: Sequence[Task], groups: Sequence[Group]) -> None:
        """Refuse, before any work, to replace what was not asked to be."""
        in_the_way = {path: reason for task in tasks for path, reason in task.plan().items()}
        if (copy := self._settings.save_model) and groups:
            if len(groups) > 1:
                raise InputError(
                    f"These inputs get {len(groups)} separate fits, and --save-model takes one. "
                    f"Add --fit all, or find each in {self._output.folder / 'model'}."
                )
            if copy.is_dir():
                raise FileError(f"--save-model {copy} is a folder. Give a file name.")
            if copy.exists() and not (groups[0].path.exists() and filecmp.cmp(copy, groups[0].path, False)):
                in_the_way[copy] = "is not the model of this run"
        if in_the_way and not self._output.overwrite:
            (path, reason), more = next(iter(in_the_way.items())), len(in_the_way) - 1
            raise FileError(
                f"{path} exists and {reason}{f' (and {more} more files are in the way)' if more else ''}. "
                "Add --overwrite to replace earlier results, or choose another output folder."
            )
        renewed = {copy, *(task.path(summary) for task in tasks for summary in task.to_do)}
        if stale := [path for path in in_the_way if path not in renewed]:
            self._reporter.say(
                f"Note: these earlier maps stay, and will not match the new ones: {listed(stale)}."
            )

    def _check_disk(self, pending: Sequence[Task]) -> None:
        if not pending:
            return
        for task in pending:
            for summary in task.to_do:  # What a killed run left takes up room.
                clear_scratch(task.path(summary))
        sizes = [self._output.nbytes(task.part, task.to_do) for task in pending]
        packed = self._output.compression is not None
        done = f" {len(self._outcome.skipped)} done already." if self._outcome.skipped else ""
        self._reporter.say(
            f"Output: {size_text(sum(sizes))}{' before compression' if packed else ''}, in "
            f"{sum(len(task.to_do) for task in pending)} map(s) of {len(pending)} input(s).{done}"
        )
        check_disk(self._output.folder, sum(sizes) + (max(sizes) if packed else 0))

    def _fit(self, groups: Sequence[Group]) -> None:
        copy = self._settings.save_model
        needed = [group for group in groups if copy or any(task.to_do for task in group.tasks)]

        def fit(group: Group, progress: Progress) -> None:
            group.fit(lambda task, error: self._fail(task.job, error), progress)

        self._each("Fitting", fit, {group: group.pixels for group in needed if not self._loads(group.path)})
        if len(needed) != 1 or not needed[0].path.exists():
            return
        channels, chosen = self._model(needed[0].path).channels, self._settings.selection.channels
        numbers = chosen if chosen and len(chosen) == len(channels) else range(len(channels))
        for number, channel in zip(numbers, channels, strict=True):
            self._reporter.say(f"Channel {number}: {channel.detector}; {channel.prior.kind} prior.")
        if copy:
            with atomic_path(copy) as partial:
                shutil.copyfile(groups[0].path, partial)

    def _loads(self, model: Path) -> bool:
        try:
            self._model(model)
        except FileError:
            return False
        return True

    def _encoding(self, pending: Sequence[Task], models: dict[Task, Path]) -> Encoding:
        """One scale for all integer maps of the run, those of its earlier attempts included."""
        spans: list[Span] = []

        def scan(task: Task, progress: Progress) -> None:
            with self._guarded(task.job):
                spans.append(value_span(task.posterior(self._model(models[task])), progress))

        if self._output.scaled:
            self._each("Finding the range", scan, {task: task.part.size for task in self._sound(pending)})
        if not spans:
            return Encoding(self._output.dtype)
        encoding = self._output.encoding(spans)
        earlier = [
            Encoding(**entry["encoding"])
            for task in models
            for name, entry in task.earlier.maps.items()
            if not self._output.overwrite
            and not task.difference
            and name != "probability"
            and "bytes" in entry
        ]
        if earlier:
            encoding, (low, high) = earlier[0], earlier[0].limits
            if not all(low <= span.low and span.high <= high for span in spans):
                raise FileError(
                    f"The earlier maps in {self._output.folder} have a scale from {low:g} to {high:g}, which "
                    "does not hold the new inputs. Add --overwrite to write all on one scale."
                )
        self._reporter.say(f"The maps hold value = {encoding.offset:g} + {encoding.scale:g} * stored.")
        return encoding

    def _each(self, stage: str, work: Callable[[Item, Progress], None], sizes: dict[Item, int]) -> None:
        """Small items run side by side, and large ones in turn with all threads."""
        if not sizes:
            return
        with self._reporter.stage(stage) as progress:
            meter = Meter(sum(sizes.values()), progress)

            def run(item: Item) -> None:
                report = meter.part(sizes[item])
                work(item, report)
                report(1.0)

            small = [item for item, size in sizes.items() if size <= SMALL_PIXELS]
            parallel_map(run, small, max(map(sizes.__getitem__, small), default=1))
            for item, size in sizes.items():
                if size > SMALL_PIXELS:
                    run(item)

    def _sound(self, tasks: Sequence[Task]) -> list[Task]:
        return [task for task in tasks if task.name.as_posix() not in self._outcome.failures]

    @contextlib.contextmanager
    def _guarded(self, job: Job) -> Iterator[None]:
        try:
            yield
        except PhotonBayesError as error:
            self._fail(job, error)

    def _fail(self, job: Job, error: PhotonBayesError) -> None:
        if getattr(error.__cause__, "errno", None) == errno.ENOSPC:
            raise error  # No other input would fare better.
        self._outcome.failures[job.name.as_posix()] = error
