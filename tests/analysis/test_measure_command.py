import csv
import json
import tracemalloc
from pathlib import Path, PurePath

import numpy as np
import pytest
import tifffile
from PIL import Image
from roifile import ROI_TYPE, ImagejRoi, roiwrite

import photonbayes as pb
from photonbayes.analysis.regions.measuring import measure_to_files
from photonbayes.analysis.regions.survey import Question
from photonbayes.analysis.regions.traces import Traces
from photonbayes.cli import main
from photonbayes.cli.console import Console
from photonbayes.io import Job, as_stack
from photonbayes.runs.batch import Batch

LABELS = np.repeat([[1, 2, 3]], 4, axis=1).repeat(10, axis=0).astype(np.uint16)
MOVIE = np.random.default_rng(0).poisson(np.array([0, 9, 5, 1])[LABELS], (6, 2, 10, 12)).astype(np.uint16)


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("movie.tif", MOVIE, imagej=True, metadata={"axes": "TCYX", "finterval": 0.5})
    tifffile.imwrite("labels.tif", LABELS)


def test_the_command_writes_what_the_function_returns(capsys):
    command = "measure movie.tif --regions labels.tif --background 3 --ratio 1 2 --channel-ratio 0 1"
    assert main(command.split()) == 0
    pb.measure("movie.tif", LABELS, background=3, ratio=(1, 2), channel_ratio=(0, 1)).to_csv("own.csv")
    assert rows("measurements.csv") == rows("own.csv")
    assert rows("measurements_ratios.csv") == rows("own_ratios.csv")
    last = rows("measurements.csv")[-1]
    assert [last[name] for name in ("file", "position", "frame", "time", "region")] == [
        "movie",
        "0",
        "5",
        "2.5",
        "2",
    ]
    assert float(last["rate"]) == pytest.approx(MOVIE[5, 1, :, 4:8].mean() - MOVIE[5, 1, :, 8:].mean())
    assert json.loads(Path("measurements.json").read_text())["images"][0]["detectors"][0]["gain"] == 1
    with Image.open("measurements.png") as plot:
        assert np.asarray(plot).std() > 0

    assert main(command.split()) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (
        main([*command.split()[:4], "--overwrite", "--gain", "2", "--offset", "0", "--units", "photons"]) == 0
    )
    assert float(rows("measurements.csv")[0]["rate"]) == pytest.approx(
        MOVIE[0, 0, :, :4].mean() / 2, rel=0.01
    )
    assert not Path("measurements_ratios.csv").exists()


def test_a_batch_pairs_regions_by_name_and_goes_on_past_a_failure(capsys):
    Path("raw/regions").mkdir(parents=True)
    for name in ("cell", "cell_2", "stray"):
        tifffile.imwrite(f"raw/{name}.tif", MOVIE[:, 0], metadata={"axes": "TYX"})
    tifffile.imwrite("raw/regions/cell_masks.tif", np.stack([LABELS + t for t in range(6)]))
    roiwrite("raw/regions/cell_2.zip", [ImagejRoi(roitype=ROI_TYPE.RECT, right=2, bottom=2, name="=1+$\\x$")])
    assert main(["measure", "raw", "--batch", "--regions", "raw/regions", "-o", "out"]) == 1
    assert "no regions for stray" in capsys.readouterr().err
    table = rows("out/measurements.csv")
    assert [row["region"] for row in table if row["file"] == "cell"][-3:] == ["6", "7", "8"]
    assert [row["region"] for row in table if row["file"] == "cell_2"] == ["'=1+$\\x$"] * 6


def test_a_folder_of_frames_with_a_folder_of_labels():
    for name, planes in (("frames", MOVIE[:, 0]), ("masks", [LABELS + t for t in range(6)])):
        Path(name).mkdir()
        for number, plane in enumerate(planes):
            tifffile.imwrite(f"{name}/t{number}.tif", plane)
    table = pb.measure("frames", "masks")
    np.testing.assert_allclose(table["rate"][::3], (MOVIE[:, 0, :, :4].sum(axis=(1, 2)) + 0.5) / 40)


def test_our_own_maps_are_refused(capsys):
    pb.infer(MOVIE[0, 0], prior=pb.PatchPrior(2)).write("maps")
    (mean,) = Path("maps").rglob("*mean.tif")
    assert main(["measure", str(mean), "--regions", "labels.tif"]) == 1
    assert "raw image" in capsys.readouterr().err
    assert not list(Path().glob("*measurements*"))


def test_the_plot_never_replaces_an_input(capsys):
    Image.fromarray(LABELS).save("cells.png")
    assert main(["measure", "movie.tif", "--regions", "cells.png", "-o", "cells.csv", "--overwrite"]) == 1
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize("frames", [1, 6])
def test_plots_with_open_and_missing_intervals(frames):
    image = np.where(LABELS == 3, np.nan, MOVIE[:frames, 0])
    pb.measure(image, LABELS, ratio=(1, 2), camera=pb.Camera(saturation=12)).plot("plot.svg")
    assert Path("plot.svg").stat().st_size > 1000


def test_memory_does_not_grow_with_the_movie(monkeypatch):
    monkeypatch.setattr(Traces, "save", lambda self, path: None)
    question = Question(LABELS.repeat(20, 0).repeat(20, 1), camera=pb.Camera())

    def peak(frames):
        stack = as_stack(np.broadcast_to(np.uint8(3), (frames, 200, 240)))
        tracemalloc.start()
        with pb.use_threads(1):
            measure_to_files(
                [Job(PurePath("a"), (), "", stack)], question, Path("a.csv"), Batch(Console(quiet=True))
            )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1500) < 1.1 * peak(200)


@pytest.mark.parametrize("name", ["cells.png", "cells.json", "cells.csv", "cells_ratios.csv"])
def test_files_of_another_kind_are_never_replaced(capsys, name):
    if name == "cells.json":
        Path(name).write_text('{"version": "2", "exposure": 0.1}')
    else:
        Image.fromarray(LABELS).save(name, "PNG")
    before = Path(name).read_bytes()
    assert main(["measure", "movie.tif", "--regions", "labels.tif", "-o", "cells.csv", "--overwrite"]) == 1
    assert "never replaced" in capsys.readouterr().err and Path(name).read_bytes() == before


def test_time_comes_from_the_stamps_of_each_position(monkeypatch):
    monkeypatch.setattr("photonbayes.analysis.regions.survey.STRIP_PIXELS", 4 * LABELS.size)
    stamps = [[0, 0.1, 0.2, 5, 5.1, 9], [0.05, 0.15, 0.25, 6, 6.1, 10]]
    with tifffile.TiffWriter("timed.ome.tif", ome=True) as tiff:
        for position, times in enumerate(stamps):
            header = {"axes": "TYX", "TimeIncrement": 0.01, "Plane": {"DeltaT": times}}
            tiff.write(MOVIE[:, position], metadata=header)
    np.testing.assert_allclose(pb.measure("timed.ome.tif", LABELS)["time"][::3], np.ravel(stamps))
