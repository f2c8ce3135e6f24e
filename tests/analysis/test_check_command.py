"""`photonbayes check` and its page."""

import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import tifffile

import photonbayes as pb
from photonbayes.analysis.check import batch
from photonbayes.cli import main
from photonbayes.io import as_stack
from photonbayes.simulate import expose, scene

RATE = scene((96, 96), kind="tissue", photons=4, seed=3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("cells.tif", expose(RATE))
    return tmp_path


@pytest.fixture
def no_page(monkeypatch):
    """Drawing is most of the work."""
    monkeypatch.setattr(pb.Report, "html", lambda report: "")


def run(capsys, *arguments):
    status = main(["check", *arguments, "--effort", "fast", "--json"])
    printed = capsys.readouterr()
    return status, json.loads(printed.out) if printed.out else printed.err


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.links = set(), []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.names.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]


def test_page_and_json(folder, capsys):
    tifffile.imwrite("truth.tif", RATE)
    assert main(["check", "cells.tif", "--truth", "truth.tif"]) == 0
    assert "Verdict: pass" in capsys.readouterr().out
    record = json.loads((folder / "cells_check.json").read_text())
    expected = pb.check(expose(RATE), truth=RATE).channels[0]
    assert record["channels"][0]["error"]["result"]["value"] == expected.error.result.value
    page = (folder / "cells_check.html").read_text(encoding="utf-8")
    assert str(expected.error.result) in page
    assert f"{expected.truth.result.psnr:.2f} dB" in page
    links = Tags(page).links
    assert len(links) == 7
    assert all(link.startswith("data:image/png") for link in links)


def test_names_are_escaped():
    stack = replace(as_stack(np.zeros((4, 4))), name='<script>"{{ 7 * 7 }}\udcff')
    page = pb.check(stack, effort="fast").html()
    assert "script" not in Tags(page).names
    assert "&lt;script&gt;&#34;{{ 7 * 7 }}" in page
    page.encode()


@pytest.mark.usefixtures("no_page")
def test_nothing_is_overwritten_unasked(folder, capsys):
    (folder / "cells_check.json").write_text("mine")
    assert run(capsys, "cells.tif")[0] == 1
    assert (folder / "cells_check.json").read_text() == "mine"
    assert "ends in .html" in run(capsys, "cells.tif", "-o", "cells.tif", "--overwrite")[1]
    assert "never replaced" in run(capsys, "cells.tif", "--overwrite")[1]
    assert (folder / "cells_check.json").read_text() == "mine"
    (folder / "cells_check.json").unlink()
    assert [run(capsys, "cells.tif", *more)[0] for more in ([], [], ["--overwrite"])] == [0, 1, 0]


@pytest.mark.usefixtures("no_page")
def test_a_failed_verdict_has_its_own_status(capsys):
    status, record = run(capsys, "cells.tif", "--gain", "2", "--offset", "0")
    assert (status, record["verdict"]) == (3, "fail")
    written = pb.infer(pb.read("cells.tif"), effort="fast").write("maps", maps="mean")
    status, record = run(capsys, str(written["mean"]))
    assert status == 3
    assert "mean map" in record["channels"][0]["findings"][0]["text"]


@pytest.mark.usefixtures("no_page")
def test_crop_applies_to_mask_and_truth(capsys):
    tifffile.imwrite("truth.tif", RATE)
    tifffile.imwrite("mask.tif", np.eye(96, dtype=np.uint8))
    _, record = run(
        capsys, "cells.tif", "--crop", "16:96,16:96", "--mask", "mask.tif", "--truth", "truth.tif"
    )
    (channel,) = record["channels"]
    assert channel["pixels"] == 80 * 79
    assert channel["truth"]["raw"]["error"] == pytest.approx(RATE[16:, 16:].mean(), rel=0.1)


@pytest.mark.usefixtures("no_page")
def test_a_folder_says_what_was_not_checked(folder, capsys, monkeypatch):
    monkeypatch.setattr(batch, "MOST_FITS", 2)
    for seed, name in enumerate(("liver", "skin")):
        tifffile.imwrite(f"{name}.tif", expose(RATE, seed=seed + 1))
    (folder / "broken.tif").write_bytes(b"no image")
    _, record = run(capsys, ".", "--batch", "--fit", "each", "-o", "each")
    assert [channel["name"] for channel in record["channels"]] == ["cells", "skin"]
    assert [finding["verdict"] for finding in record["findings"]] == ["inconclusive", "caution"]
    _, record = run(capsys, ".", "--batch", "--fit", "all", "-o", "all")
    assert [channel["pixels"] for channel in record["channels"]] == [3 * RATE.size]
    assert (folder / "all" / "check.html").is_file()
