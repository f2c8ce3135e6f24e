"""`photonbayes check`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ..errors import InputError
from ..files import locked, protect_other_kinds
from .console import Console
from .options import CameraOptions, Flag, ModelOptions, ReadingOptions

FAILED = 3


def check(
    *inputs: str,
    output: Annotated[Path, Parameter(name=("--output", "-o"))] = Path(),
    truth: str | None = None,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    reading: ReadingOptions | None = None,
    model: ModelOptions | None = None,
    camera: CameraOptions | None = None,
    overwrite: Flag = False,
    threads: int | None = None,
    quiet: Flag = False,
) -> int:
    """Say whether to trust the result on this very data, in one HTML page and a JSON file.

    Give the options that you give to `denoise`. The exit status is 3 if the verdict is "fail".

    Parameters
    ----------
    inputs
        Raw images: files, folders or wildcard patterns.
    output
        The page, ending in .html, or a folder for NAME_check.html. The JSON file is written beside it.
    truth
        The true values in the image's shape and units, for PSNR, SSIM and coverage. For several inputs, a
        folder or pattern whose files are in the same order.
    as_json
        Print the JSON in place of the findings.
    overwrite
        Replace an earlier page.
    threads
        By default one for each core.
    quiet
        Print only errors and a failed verdict.
    """
    from ..analysis.check.batch import check_jobs, files_of
    from ..analysis.check.report import report_paths
    from ..runs.batch import Batch
    from ..threads import use_threads

    reading, model = reading or ReadingOptions(), model or ModelOptions()
    if model.save_model is not None:
        raise InputError("A check saves no model. Give --save-model to `photonbayes denoise`.")
    settings = model.settings(reading, camera or CameraOptions())
    found = reading.discover(inputs, [])
    truths = reading.discover((truth,), []).jobs if truth else ()
    # A folder of images may hold their truths and their mask too.
    others = files_of(truths) | ({model.mask.resolve()} if model.mask else set())
    jobs = [job for job in found.jobs if not files_of([job]) <= others] or list(found.jobs)
    page, record = report_paths(
        output, overwrite, f"{jobs[0].name.name}_check" if len(jobs) == 1 else "check"
    )
    protect_other_kinds(page, "page")
    protect_other_kinds(record, "record of a check")
    console = Console(quiet or as_json)
    console.say(found.summary, *found.notes)
    with use_threads(threads), console.compile_notice():
        report = check_jobs(jobs, truths, settings, Batch(console))
    with locked(page, record):
        report.write(page, overwrite=overwrite)
    failed = report.verdict == "fail"
    if as_json:
        print(json.dumps(report.summary(), indent=2))
    elif failed or not quiet:
        print(f"\n{report}\nThe page is {page}.")
    return FAILED if failed else 0
