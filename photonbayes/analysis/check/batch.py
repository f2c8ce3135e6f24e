"""The check of many inputs, which share fits as they do when they are denoised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...api.model import Model
from ...errors import InputError, PhotonBayesError
from ...io import Job
from ...progress import Meter, Progress
from ...runs.settings import Settings
from .channel import ChannelCheck
from .checking import Subject, check_together, matching
from .findings import Finding
from .report import Report

MOST_FITS = 12


def check_jobs(jobs: Sequence[Job], truths: Sequence[Job], settings: Settings, progress: Progress) -> Report:
    """One report on all. Inputs that cannot be checked are listed in it, unless that is true of them all."""
    if truths and len(truths) != len(jobs):
        raise InputError(f"There are {len(jobs)} input(s) and {len(truths)} truth(s). Give one for each.")
    if settings.model and (settings.selection.rows or settings.selection.columns):
        raise InputError(
            "A saved model may hold maps of the sensor, and needs whole frames. Leave out --crop."
        )
    model = None if settings.model is None else Model.load(settings.model)
    mask = settings.read_mask()
    groups: dict[object, list[Subject]] = {}
    failures: dict[str, PhotonBayesError] = {}
    for number, job in enumerate(jobs):
        try:
            subject = _subject(job, truths[number] if truths else None, mask, settings)
        except PhotonBayesError as error:
            failures[job.name.as_posix()] = error
        else:
            groups.setdefault(settings.fit_key(job, subject.stack), []).append(subject)

    everything = list(groups.values())
    places = np.linspace(0, len(everything) - 1, min(len(everything), MOST_FITS)).round().astype(int)
    meter = Meter(max(len(places), 1), progress)
    channels: list[ChannelCheck] = []
    for subjects in (everything[place] for place in places):
        try:
            channels += check_together(subjects, settings.part_recipe, model, meter.part(1))
        except PhotonBayesError as error:
            failures[subjects[0].stack.name] = error
    if not channels:
        raise next(iter(failures.values()))
    findings = [
        Finding("Not checked", "inconclusive", f"{name}: {error}") for name, error in failures.items()
    ]
    if len(places) < len(everything):
        text = (
            f"The inputs make {len(everything)} fits, of which {len(places)} evenly spread ones were checked."
        )
        findings.append(Finding("Not checked", "caution", f"{text} Name the others to check them too."))
    return Report(tuple(channels), tuple(findings))


def files_of(jobs: Sequence[Job]) -> set[Path]:
    return {file.resolve() for job in jobs for file in job.files}


def _subject(job: Job, truth: Job | None, mask: np.ndarray | None, settings: Settings) -> Subject:
    whole, part = replace(job.open(), name=job.name.as_posix()), settings.selection.of
    mask = settings.selection.of_mask(mask, whole)
    return Subject(part(whole), mask, None if truth is None else part(matching(truth.open(), whole)))
