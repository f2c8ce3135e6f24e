import csv

import pytest

import photonbayes as pb
from photonbayes.cli import main

TRUE = pb.Gamma(4, 0.8)


def test_the_reference_figures(shared_data, capsys):
    rows = list(csv.DictReader((shared_data / "bayes_risk.csv").read_text().splitlines()))
    assert len(rows) == 64
    for exposure, rate in {(row["exposure"], row["assumed_rate"]) for row in rows}:
        assert (
            main(f"risk --pixels 64 --exposure {exposure} --true 4 0.8 --assumed 4 {rate} --csv".split()) == 0
        )
        ours = list(csv.DictReader(capsys.readouterr().out.splitlines()))
        theirs = [row for row in rows if (row["exposure"], row["assumed_rate"]) == (exposure, rate)]
        for got, wanted in zip(ours, theirs, strict=True):
            assert (got["loss"], got["estimator"]) == (wanted["loss"], wanted["estimator"])
            assert float(got["exact"]) == pytest.approx(float(wanted["exact"]), abs=1e-7)


@pytest.mark.parametrize("true", [TRUE, pb.Gamma(0.2, 0.05), pb.Gamma(1e4, 10)], ids=str)
@pytest.mark.parametrize("assumed", [None, pb.Gamma(2, 3), pb.Gamma.jeffreys()], ids=str)
def test_the_exact_sum_agrees_with_simulation(true, assumed):
    for risk in pb.bayes_risk(true, assumed, pixels=9, exposure=0.3).values():
        assert risk.exact == pytest.approx(risk.monte_carlo, abs=4.5 * risk.standard_error + 1e-5)


def test_closed_forms_and_bayes_rules():
    risks = {key: risk.exact for key, risk in pb.bayes_risk(TRUE, pixels=5, level=0.8).items()}
    assert risks["squared", "mean"] == pytest.approx(5 / 5.8, rel=1e-10)
    assert risks["squared", "mle"] == pytest.approx(1, rel=1e-10)
    assert risks["coverage", "interval"] == pytest.approx(0.8, rel=1e-10)
    for loss, rule in [("squared", "mean"), ("absolute", "median"), ("window", "window")]:
        assert min((key for key in risks if key[0] == loss), key=risks.get) == (loss, rule)


def test_the_table(capsys):
    assert main(["risk", "--exposure", "0.1"]) == 0
    assert "0.69444444" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("--pixels 0", "pixels"),
        ("--pixels 1000000000", "too many"),
        ("--exposure 0", "exposure"),
        ("--true 0.5 0", "true prior"),
        ("--level 90", "level"),
        ("--samples 1", "samples"),
        ("--seed=-1", "seed"),
    ],
)
def test_bad_options(arguments, word, capsys):
    assert main(["risk", *arguments.split()]) == 1
    assert word in capsys.readouterr().err
