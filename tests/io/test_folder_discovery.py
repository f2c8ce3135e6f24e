"""Which files are one movie, which are a batch, and what their results are called."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from matplotlib.image import imsave
from numpy.testing import assert_array_equal
from PIL import Image

import photonbayes as pb
from photonbayes.cli import main
from photonbayes.io import MapSpec, discover, map_writer


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "día [1]"


@pytest.fixture
def save(folder, noise):
    """Write a random image under each name, and return them."""

    def write(names, shape=(6, 7), **options):
        images = noise(len(names), *shape)
        for name, image in zip(names, images, strict=True):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / f"{name}.tif", image, **options)
        return images

    return write


def names(*inputs, **options):
    return [job.name.as_posix() for job in discover(inputs, **options).jobs]


@pytest.mark.parametrize(
    ("pattern", "grid", "axes"),
    [
        ("{}", (12,), "TYX"),
        ("img ({})", (12,), "TYX"),
        ("cell_{:04}", (12,), "TYX"),
        ("f{}", (3,), "TYX"),
        ("A1_{:04}", (3,), "TYX"),
        ("frame{}", (12,), "TYX"),
        ("2024-05-01_60x_z{:02}", (5,), "ZYX"),
        ("zstack_{}", (5,), "ZYX"),
        ("z{}_{:04}", (2, 3), "ZTYX"),
        ("e_t{}_z{}_ch{}", (11, 3, 2), "TZCYX"),
        ("s_T{1:03}C{0:03}", (2, 3), "CTYX"),
        ("exp_w{0}Laser{0}_t{1}", (2, 3), "CTYX"),
        ("img_{0:09}_Dye{1}_{2:03}", (3, 2, 4), "TCZYX"),
        ("img_channel{:03}_position000_time{:09}_z000", (2, 3), "CTYX"),
        ("TSeries-001_Cycle00001_Ch{}_{:06}", (2, 3), "CTYX"),
        ("shot{0}_17{0}{0}5", (9,), "TYX"),
        ("C{}-nuclei", (2,), "CYX"),
    ],
)
def test_numbered_frames_are_one_movie(folder, save, pattern, grid, axes):
    images = save([pattern.format(*place) for place in np.ndindex(grid)]).reshape(*grid, 6, 7)
    stack = pb.read(folder)
    assert (stack.name, sorted(stack.axes)) == (folder.name, sorted(axes))
    assert_array_equal(stack, images.transpose([axes.index(letter) for letter in stack.axes]))


@pytest.mark.parametrize("label", ["", "img", "day 3_f"])
def test_uneven_picture_numbers_are_a_movie_with_a_note(folder, save, label):
    images = save([f"{label}{number}" for number in (1, 2, 10)])
    assert_array_equal(pb.read(folder), images)
    assert "unevenly" in discover([folder]).notes[0]


def test_a_figure_is_read_only_if_it_is_named_alone(folder, save):
    (image,) = save(["a"])
    imsave(folder / "plot.png", image)
    assert names(folder) == ["a"]
    stack = pb.read(folder / "plot.png")
    assert stack.map_name is None and "Matplotlib" in stack.notes[0]


def test_channels_by_dye_and_by_header(folder, save):
    images = save([f"a/{dye}_{t}" for t in range(3) for dye in ("DAPI", "GFP")])
    assert pb.read(folder / "a").channel_names == ("DAPI", "GFP")
    assert_array_equal(pb.read(folder / "a"), images.reshape(3, 2, 6, 7))
    for first, dye in enumerate(("green", "red")):
        images = save([f"b/{n}" for n in range(first, 6, 2)], ome=True, metadata={"Channel": {"Name": dye}})
    assert pb.read(folder / "b").channel_names == ("green", "red")
    assert_array_equal(pb.read(folder / "b")[:, 1], images)


@pytest.mark.parametrize(
    "files",
    [
        ["B02_s1_w1", "B02_s1_w2", "B02_s2_w1", "B02_s2_w2", "B03_s1_w1", "C03_s1_w1"],
        ["p_A01", "p_A02", "p_A03"],
        ["B2_1", "B2_2", "B2_3"],
        ["r01c01f01p01-ch1sk1fk1fl1", "r01c01f02p01-ch1sk1fk1fl1", "r01c02f01p01-ch1sk1fk1fl1"],
        ["b02_s1", "b03_s1", "c02_s1", "c03_s1"],
        ["Pos0", "Pos1", "Pos2"],
        ["cell1", "cell2", "cell3"],
        ["exposure_5", "exposure_20", "exposure_100"],
        ["1ms", "2ms", "10ms"],
        ["power_1", "power_2", "power_10"],
        ["kidney", "liver"],
    ],
)
def test_plates_and_unrelated_images_are_a_batch(folder, save, files):
    save(files)
    assert names(folder) == files
    assert "batch of" in discover([folder]).summary


def test_a_plate_shares_one_acquisition_for_each_channel(folder, save):
    save(
        [f"p_{well}_s{site}_w{wave}" for well in ("B02", "C11") for site in (1, 2) for wave in (1, 2)]
        + ["other"]
    )
    other, *keys = [job.acquisition for job in discover([folder]).jobs]
    assert len(set(keys[::2])) == len(set(keys[1::2])) == 1
    assert len({other, *keys}) == 3


def test_each_site_of_a_time_lapse_is_a_movie(folder, save):
    images = save([f"exp_s{site}_t{t}" for site in (1, 2) for t in (1, 2, 3)])
    assert names(folder) == ["exp_s1", "exp_s2"]
    assert_array_equal(pb.read(folder, series=1), images[3:])


def test_stacks_are_a_batch_unless_joined(folder, save):
    parts = [save(["part_2"], (5, 6, 7))[0], save(["part_10"], (2, 6, 7))[0]]
    assert names(folder) == ["part_2", "part_10"]
    (job,) = discover([folder], grouping="movie").jobs
    assert_array_equal(job.open()[3:], np.concatenate(parts)[3:])


def test_frames_of_different_sizes_are_a_batch(folder, save):
    save(["img1", "img2"]), save(["img3"], (8, 8))
    assert len(names(folder)) == 3
    with pytest.raises(pb.PhotonBayesError, match="img3"):
        discover([folder], grouping="movie").jobs[0].open()


def test_axes_and_grouping_overrule(folder, save):
    save(["a/1", "a/2", "a/3"])
    images = save(["b/early", "b/late"])
    assert names(folder / "a", grouping="batch") == names(folder / "a", axes="YX") == ["1", "2", "3"]
    assert pb.read(folder / "a", axes="ZYX").axes == "ZYX"
    assert_array_equal(pb.read(folder / "b", axes="TYX"), images)


def test_gaps_are_named(folder, save):
    save(["a/f_001", "a/f_002", "a/f_004", "a/f_005", "b/t1_ch1", "b/t1_ch2", "b/t2_ch1"])
    for place, lost in (("a", "f_003.tif"), ("b", "t2_ch2.tif")):
        with pytest.raises(pb.PhotonBayesError, match=lost):
            pb.read(folder / place)
    assert discover([folder / "a"], grouping="movie").jobs[0].open().shape == (4, 6, 7)


def test_a_bad_file_fails_its_own_job_only(folder, save):
    save(["m/t1", "m/t3"]), save(["stack1", "stack3"], (2, 6, 7))
    for name in ("m/t2.tif", "stack2.tif"):
        (folder / name).write_bytes(b"II*\0junk")
    first, bad, last, movie = discover([folder]).jobs
    assert first.open().shape == last.open().shape == (2, 6, 7)
    for job, name in ((bad, "stack2.tif"), (movie, "t2.tif")):
        with pytest.raises(pb.PhotonBayesError, match=name):
            job.open()


def test_what_is_passed_over(folder, save):
    images = save(["t1", "t2", "._t1", "t1_thumb", ".cache/t3", "out/raw"])
    (folder / "notes.txt").write_text("notes")
    with map_writer(folder / "maps/mean/t1_mean.tif", MapSpec("mean", (6, 7), "YX")) as writer:
        writer.write(np.s_[:, :], images[0])
    (job,) = discover([folder], exclude=[folder / "out"]).jobs
    assert_array_equal(job.open(), images[:2])
    with pytest.raises(pb.PhotonBayesError, match="only maps"):
        discover([folder / "maps"])


def test_files_that_are_taken_for_thumbnails_are_named(folder, save):
    images = save(["liver", "cells_preview"])
    for inputs in ([folder], list(folder.iterdir())):
        assert names(*inputs) == ["liver"] and "cells_preview.tif" in discover(inputs).summary
    assert_array_equal(pb.read(folder / "cells_preview.tif"), images[1])


def test_results_mirror_subfolders_and_never_collide(folder, save):
    save(["a/x", "b/x", "b/deep/y", "b/m/t1", "b/m/t2"])
    Image.new("L", (7, 6)).save(folder / "a/X.png")
    assert names(folder) == ["a/X", "a/x_tif", "b/x", "b/deep/y", "b/m"]
    assert names(folder / "a/x.tif", folder / "b/x.tif", folder / "b/deep/y.tif") == ["a/x", "b/x", "y"]
    assert names(folder / "a/x.tif", folder / "a/../a/x.tif") == ["x"]
    assert names(folder / "b/deep", folder / "b/m") == ["deep/y", "m"]


def test_wildcards(folder, save):
    images = save(["a/x", "b/x"] + [f"m/img{n}" for n in range(4)])
    assert names(folder / "*" / "x.tif") == names(folder / "**" / "x.tif") == ["a/x", "b/x"]
    assert_array_equal(pb.read(folder / "m" / "*.tif"), images[2:])
    assert names(folder / "m" / "img[01].tif") == ["img0", "img1"]
    for missing in ("*.png", "nothing.tif"):
        with pytest.raises(pb.PhotonBayesError, match=missing[1:]):
            discover([folder / missing])


def test_a_thousand_png_frames(tmp_path, noise):
    images = noise(1000, 4, 5) * 300
    for number, image in enumerate(images):
        (tmp_path / f"{number}.PNG").write_bytes(imagecodecs.png_encode(image))
    assert_array_equal(pb.read(tmp_path), images)


def test_png_kinds(tmp_path, noise):
    path, values = tmp_path / "a.png", noise(6, 7, 4) * 300
    path.write_bytes(imagecodecs.png_encode(values))
    assert_array_equal(pb.read(path), np.moveaxis(values, -1, 0)[:3])
    small = noise(6, 7, dtype="uint8")
    Image.fromarray(small > 60).save(path)
    assert_array_equal(pb.read(path), small > 60)
    image = Image.fromarray(small).convert("P")
    image.putpalette([value for index in range(256) for value in (index, 0, 0)])
    image.save(path)
    assert_array_equal(pb.read(path), small)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(pb.PhotonBayesError, match="cut off"):
        pb.read(path)


def test_inspect(folder, save, capsys):
    save([f"t{t}" for t in range(1, 13)])
    assert main(["inspect", str(folder)]) == 0
    assert "t1.tif to t12.tif" in capsys.readouterr().out
    assert main(["inspect", str(folder), "--json", "--axes", "TCYX", "--shape", "-1,2"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [report[key] for key in ("axes", "shape", "dtype")] == ["TCYX", [6, 2, 6, 7], "uint16"]
    assert main(["inspect", str(folder / "t1.tif"), str(folder / "t2.tif"), "--batch", "--json"]) == 0
    assert [stack["name"] for stack in json.loads(capsys.readouterr().out)["stacks"]] == ["t1", "t2"]
    assert main(["inspect", str(folder / "absent.tif")]) == 1
    assert "absent.tif" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}], ids=str)
@pytest.mark.parametrize("header", ["ImageJ=1.53t\nimages=3\nslices=3\n", '{"shape": [3, 6, 7]}'])
def test_frames_that_keep_the_header_of_their_stack(tmp_path, noise, header, options):
    images = noise(3, 6, 7)
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"frame{number}.tif", description=header, **options)
    stack = pb.read(tmp_path)
    assert stack.axes == "TYX" and "holds one frame" in stack.notes[0]
    assert_array_equal(stack, images)


def test_only_a_folder_of_thumbnails_is_passed_over(folder, save):
    save(["thumb_injury/a", "preview 20x/b", "Thumbnails/c"])
    for given in (folder, folder / "*", folder / "*" / "*.tif"):
        assert names(given) == ["preview 20x/b", "thumb_injury/a"]
        assert "Thumbnails/c.tif" in discover([given]).summary
    assert names(folder / "Thumbnails") == ["c"]


def test_raw_images_in_the_output_folder_are_named(folder, save):
    image, _ = save(["a", "out/raw"])
    with map_writer(folder / "out/mean/a_mean.tif", MapSpec("mean", (6, 7), "YX")) as writer:
        writer.write(np.s_[:, :], image)
    for given in (folder, folder / "**" / "*.tif"):
        assert discover([given], exclude=[folder / "out"]).summary.endswith("unless named: out/raw.tif.")
    assert names(folder / "out", exclude=[folder / "out"]) == ["raw"]
    with pytest.raises(pb.PhotonBayesError, match="raw.tif"):
        discover([folder / "*" / "raw.tif"], exclude=[folder / "out"])


def test_images_that_cannot_be_read_are_named(folder, save):
    save(["a"])
    (folder / "b.dcimg").write_bytes(b"data")
    assert names(folder) == ["a"] and "b.dcimg" in discover([folder]).summary
