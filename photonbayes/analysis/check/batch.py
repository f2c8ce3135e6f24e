"""The check of many inputs, which share fits as they do when they are denoised."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from ...api.model import Model
from ...errors import InputError
from ...io import Job
from ...progress import Progress
from ...runs.batch import Batch
from ...runs.settings import Settings
from .checking import Subject, check_together, matching
from .findings import Finding
from .report import Report

MOST_FITS = 12


class _Fit(NamedTuple):
    name: PurePath
    subjects: list[Subject]


def check_jobs(jobs: Sequence[Job], truths: Sequence[Job], settings: Settings, batch: Batch) -> Report:
    """One report on all. Inputs that cannot be checked are listed in it, unless that is true of them all."""
    if truths and len(truths) != len(jobs):
        raise InputError(f"There are {len(jobs)} input(s) and {len(truths)} truth(s). Give one for each.")
    if settings.model and (settings.selection.rows or settings.selection.columns):
        raise InputError(
            "A saved model may hold maps of the sensor, and needs whole frames. Leave out --crop."
        )
    model = None if settings.model is None else Model.load(settings.model)
    mask = settings.read_mask()
    groups: dict[object, _Fit] = {}
    truth_of = {job.name: truth for job, truth in zip(jobs, truths, strict=False)}

    def join(job: Job, _: Progress) -> None:
        subject = _subject(job, truth_of.get(job.name), mask, settings)
        groups.setdefault(settings.fit_key(job, subject.stack), _Fit(job.name, [])).subjects.append(subject)

    batch.each(jobs, join)
    everything = list(groups.values())
    places = np.linspace(0, len(everything) - 1, min(len(everything), MOST_FITS)).round().astype(int)
    checks = batch.each(
        [everything[place] for place in places],
        lambda fit, progress: check_together(fit.subjects, settings.part_recipe, model, progress),
        "Checking",
    )
    if not checks:
        raise batch.first_error
    findings = [
        Finding("Not checked", "inconclusive", f"{name}: {error}") for name, error in batch.failures.items()
    ]
    if len(places) < len(everything):
        text = (
            f"The inputs make {len(everything)} fits, of which {len(places)} evenly spread ones were checked."
        )
        findings.append(Finding("Not checked", "caution", f"{text} Name the others to check them too."))
    return Report(tuple(itertools.chain(*checks)), tuple(findings))


def files_of(jobs: Sequence[Job]) -> set[Path]:
    return {file.resolve() for job in jobs for file in job.files}


def _subject(job: Job, truth: Job | None, mask: np.ndarray | None, settings: Settings) -> Subject:
    whole, part = replace(job.open(), name=job.name.as_posix()), settings.selection.of
    mask = settings.selection.of_mask(mask, whole)
    return Subject(part(whole), mask, None if truth is None else part(matching(truth.open(), whole)))
