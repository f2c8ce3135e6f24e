"""Files from real microscopes, against what their own tags say."""

import csv
import json
import pickle
import re

import numpy as np
import pytest

import photonbayes as pb
from photonbayes.cli import main
from photonbayes.io import read


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "files"


@pytest.fixture(scope="module")
def rows(folder):
    with (folder / "expected.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_every_readable_row(folder, rows, caplog):
    for row in (row for row in rows if row["outcome"] == "read"):
        stack = pickle.loads(pickle.dumps(read(folder / row["path"])))
        found = stack.axes, ",".join(map(str, stack.shape)), stack.dtype.name
        assert found == (row["axes"], row["shape"], row["dtype"]), row["path"]
        assert np.nansum(np.asarray(stack), dtype=float) == pytest.approx(float(row["sum"]), rel=1e-12)
        assert (f"{stack.pixel_size:.6g}" if stack.pixel_size else "") == row["pixel_size_um"], row["path"]
        if first := re.search(r"the first \w+ sums to (\d+)", row["what_is_special"]):
            assert stack[0].sum(dtype=float) == int(first[1]), row["path"]
    assert not caplog.records


def test_every_refused_row(folder, rows):
    for row in (row for row in rows if row["outcome"] == "refuse"):
        missing = re.search(r"missing file (\S+),", row["what_is_special"])[1]
        with pytest.raises(pb.PhotonBayesError, match=re.escape(missing)):
            read(folder / row["path"])
        assert read(folder / row["path"], linked=False).axes == "YX"


def test_steps_and_names(folder):
    assert read(folder / "spots_hyperstack.tif").z_step == pytest.approx(0.4)
    assert read(folder / "movie_labelled_z.tif").frame_interval == pytest.approx(0.0305885, rel=1e-5)
    assert read(folder / "mmstack_positions.ome.tif").frame_interval == 5
    cycles = read(folder / "prairie_cycles")
    assert (cycles.channel_names, cycles.z_step, len(cycles.files)) == (("Ch1", "Ch2"), None, 6)


def test_samples_equal_pages(folder):
    np.testing.assert_array_equal(read(folder / "two_ch.tif"), read(folder / "ccnandb_eg.tif"))


def test_inspect_reports_the_folder_as_a_batch(folder, rows, capsys):
    assert main(["inspect", str(folder), "--json"]) == 1
    stacks = json.loads(capsys.readouterr().out)["stacks"]
    assert len(stacks) == len(rows)
    assert sum("error" in stack for stack in stacks) == sum(row["outcome"] == "refuse" for row in rows)
