"""`photonbayes risk`."""

from __future__ import annotations

from typing import Annotated

from cyclopts import Parameter


def risk(
    *,
    true: tuple[float, float] = (4, 0.8),
    assumed: tuple[float, float] | None = None,
    pixels: int = 64,
    exposure: float = 1.0,
    half_width: float = 0.1,
    level: float = 0.9,
    samples: int = 100_000,
    seed: int = 0,
    csv: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Compare estimators by their expected loss, under a right or a wrong prior.

    Parameters
    ----------
    true
        Shape and rate of the gamma from which a patch's rate is drawn.
    assumed
        Shape and rate of the analyst's prior. By default the true one.
    pixels
        Pixels in the patch.
    exposure
        How long the patch is exposed.
    half_width
        The window loss is 1 for a miss by more than this.
    level
        The level of the credible interval whose coverage is given.
    samples
        Patches to simulate for the Monte Carlo column.
    seed
        Seed of that simulation.
    csv
        Print CSV, with every digit.
    """
    from rich.console import Console
    from rich.table import Column, Table

    from ..bayes.gamma import Gamma
    from ..bayes.risk import bayes_risk

    risks = bayes_risk(
        Gamma(*true),
        Gamma(*(assumed or true)),
        pixels=pixels,
        exposure=exposure,
        half_width=half_width,
        level=level,
        samples=samples,
        seed=seed,
    )
    if csv:
        print("loss,estimator,exact,monte_carlo,standard_error")
        for key, row in risks.items():
            print(*key, row.exact, row.monte_carlo, row.standard_error, sep=",")
        return
    numbers = (Column(name, justify="right") for name in ("exact", "Monte Carlo", "standard error"))
    table = Table("loss", "estimator", *numbers, box=None)
    for key, row in risks.items():
        table.add_row(*key, f"{row.exact:#.8g}", f"{row.monte_carlo:#.5g}", f"{row.standard_error:#.2g}")
    Console().print(table)
