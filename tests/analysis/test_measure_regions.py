"""The forms that regions come in, and their refusals."""

import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite

import photonbayes as pb

IMAGE = np.random.default_rng(0).poisson(50, (20, 30))
Y, X = np.indices(IMAGE.shape) + 0.5
LABELS = np.where(X < 10, 1, np.where(X < 20, 2, 0))


def box(kind, left, top, right, bottom, **fields):
    return ImagejRoi(roitype=kind, left=left, top=top, right=right, bottom=bottom, **fields)


def polygon(points, kind=ROI_TYPE.POLYGON, **fields):
    roi = ImagejRoi.frompoints(np.array(points))
    roi.roitype = kind
    for name, value in fields.items():
        setattr(roi, name, value)
    return roi


def ring():
    path = []
    for low, high in ((2, 12), (5, 8)):
        path += [0, low, low, 1, high, low, 1, high, high, 1, low, high, 4]
    return box(ROI_TYPE.RECT, 2, 2, 12, 12, shape_roi_size=len(path), multi_coordinates=np.float32(path))


def square(low, high):
    return (np.minimum(X, Y) > low) & (np.maximum(X, Y) < high)


@pytest.mark.parametrize(
    ("roi", "mask"),
    [
        (box(ROI_TYPE.RECT, 3, 2, 9, 6), (abs(X - 6) < 3) & (abs(Y - 4) < 2)),
        (box(ROI_TYPE.RECT, -5, 15, 4, 40), (X < 4) & (Y > 15)),
        (box(ROI_TYPE.OVAL, 4, 3, 20, 13), np.hypot((X - 12) / 8, (Y - 8) / 5) < 1),
        (box(ROI_TYPE.RECT, 2, 2, 12, 12, rounded_rect_arc_size=10), np.hypot(X - 7, Y - 7) < 5),
        (polygon([[2, 1], [22, 1], [2, 11]]), (X > 2) & (Y > 1) & ((X - 2) + 2 * (Y - 1) < 20)),
        (polygon([[1.2, 1.2], [4.7, 1.2], [4.7, 4.7], [1.2, 4.7]]), square(1.2, 4.7)),
        (polygon([[3, 4], [29, 0]], ROI_TYPE.POINT), ((X == 3.5) & (Y == 4.5)) | ((X > 29) & (Y < 1))),
        (ring(), square(2, 12) & ~square(5, 8)),
    ],
    ids=["rectangle", "cut off", "oval", "rounded", "polygon", "subpixel", "points", "hole"],
)
def test_rois_take_the_pixels_whose_centres_are_inside(roi, mask, tmp_path):
    roi.tofile(tmp_path / "one.roi")
    table = pb.measure(IMAGE, tmp_path / "one.roi", camera=pb.Camera())
    assert table["pixels"][0] == mask.sum()
    assert table["rate"][0] == pytest.approx((IMAGE[mask].sum() + 0.5) / mask.sum())


def test_a_set_of_rois_may_overlap_and_repeat_names(tmp_path):
    rois = [box(ROI_TYPE.RECT, 0, 0, side, side, name="cell") for side in (2, 3)]
    roiwrite(tmp_path / "RoiSet.zip", rois, name=["a", "b"])
    for regions in (tmp_path / "RoiSet.zip", rois):
        table = pb.measure(IMAGE, regions)
        assert (table["region"].tolist(), table["pixels"].tolist()) == (["cell", "cell (2)"], [4, 9])


@pytest.mark.parametrize("dtype", [bool, np.float32, np.int8, np.uint64])
def test_labels_of_any_type(dtype):
    assert pb.measure(IMAGE, (LABELS == 1).astype(dtype))["region"].tolist() == ["1"]


@pytest.mark.parametrize(
    ("regions", "options", "message"),
    [
        (LABELS[:5], {}, r"\(5, 30\)"),
        (np.stack([LABELS] * 2), {}, "do not fit"),
        (0 * LABELS, {}, "empty"),
        (LABELS / 3, {}, "whole numbers"),
        (-LABELS, {}, "whole numbers"),
        (np.where(LABELS, 1, np.nan), {}, "whole numbers"),
        (None, {}, "regions must be"),
        ([], {}, "empty"),
        ({"soma": X < 0}, {}, "soma"),
        ({"soma": np.ones((2, 2), bool)}, {}, "soma"),
        (box(ROI_TYPE.OVAL, 40, 0, 50, 9, name="far"), {}, "outside the image: far"),
        (polygon([[40, 0], [50, 0], [50, 9]], name="far"), {}, "outside the image: far"),
        (box(ROI_TYPE.RECT, 4, 4, 4, 9, name="flat"), {}, "flat"),
        (box(ROI_TYPE.LINE, 0, 0, 9, 9, name="profile"), {}, "profile"),
        (polygon([[0, 0], [5, 0], [5, 9]], name="bent", options=ROI_OPTIONS.SPLINE_FIT), {}, "bent"),
        ("missing.zip", {}, "missing.zip"),
        (LABELS, {"background": 7}, "no region 7"),
        (LABELS == 1, {"background": 1}, "only region"),
        (LABELS, {"ratio": (1, 1)}, "different"),
        (LABELS, {"ratio": (1, 2), "background": 2}, "background"),
        (LABELS, {"ratio": 1}, "two names"),
        (LABELS, {"channel_ratio": (0, 1)}, "no channel 1"),
        (LABELS, {"level": 90}, "level"),
        (LABELS, {"units": "volts"}, "units"),
        (LABELS, {"camera": [pb.Camera()] * 2}, "camera"),
    ],
)
def test_refusals_name_the_cause(regions, options, message):
    with pytest.raises(pb.PhotonBayesError, match=message):
        pb.measure(IMAGE, regions, **options)


def test_labels_that_could_be_time_or_depth_are_refused():
    with pytest.raises(pb.PhotonBayesError, match="several ways"):
        pb.measure(np.ones((3, 3, 20, 30)), np.stack([LABELS] * 3), axes="TZYX")


@pytest.mark.parametrize("name", ["bad.roi", "bad.zip"])
def test_damaged_rois(name, tmp_path):
    (tmp_path / name).write_bytes(b"Iout not really")
    with pytest.raises(pb.PhotonBayesError, match=name):
        pb.measure(IMAGE, tmp_path / name)
