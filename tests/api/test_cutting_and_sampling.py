import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import photonbayes as pb
from photonbayes.blocks import region_shape
from photonbayes.engine.tiling import grid, tile_shape, with_halo
from photonbayes.sampling import SAMPLE_PIXELS, SURVEY_PIXELS, Part, choose_samples

PLANE = ((0, 0), (0, 0), (25, 25), (25, 25))
MOVIE = ((27, 27), *PLANE[1:])
VOLUMES = ((13, 13), (4, 4), *PLANE[2:])
shapes = st.tuples(st.integers(1, 40), st.integers(1, 5), st.integers(1, 300), st.integers(1, 300))


class Flat:
    """A volume of any size that counts what is read."""

    def __init__(self, *shape):
        self.shape, self.reads = shape, []

    def __getitem__(self, region):
        self.reads.append(math.prod(region_shape(region)))
        return np.broadcast_to(np.uint8(1), self.shape)[region]


@given(shapes, st.sampled_from([PLANE, MOVIE, VOLUMES]), st.integers(2**12, 2**20))
def test_tiles_cover_each_pixel_once(shape, halo, pixels):
    covered, tile = np.zeros(shape, np.uint8), tile_shape(shape, halo, pixels)
    for region in grid(shape, tile):
        covered[region] += 1
    assert (covered == 1).all() and math.prod(tile) <= pixels


@given(st.lists(shapes, min_size=1, max_size=3), st.sampled_from([PLANE, MOVIE]), st.integers(1, 2**19))
def test_samples_lie_inside_their_volumes(shapes, halo, size):
    samples = choose_samples([Part(Flat(*shape)) for shape in shapes], size, halo)
    assert samples
    for number, region in samples:
        assert all(0 <= part.start < part.stop <= n for part, n in zip(region, shapes[number], strict=True))
    if sum(map(math.prod, shapes)) <= size:
        assert [region_shape(region) for _, region in samples] == shapes


@pytest.mark.parametrize(
    ("shape", "halo"),
    [((100_000, 1, 512, 512), MOVIE), ((1, 1, 50_000, 50_000), PLANE), ((500, 30, 600, 600), VOLUMES)],
)
def test_huge_data_is_sampled_from_end_to_end_within_bounds(shape, halo):
    volume = Flat(*shape)
    cores = [region for _, region in choose_samples([Part(volume)], 2**22, halo)]
    assert sum(volume.reads) < 1.2 * SURVEY_PIXELS
    assert sum(math.prod(with_halo(region_shape(core), shape, halo)) for core in cores) <= SAMPLE_PIXELS
    assert sum(math.prod(region_shape(core)) for core in cores) >= 2**19
    for axis, length in enumerate(shape):
        assert min(core[axis].start for core in cores) == 0
        assert max(core[axis].stop for core in cores) == length
        assert any(core[axis].stop > 0.3 * length and core[axis].start < 0.7 * length for core in cores)


def test_files_are_sampled_fairly():
    numbers = [number for number, _ in choose_samples([Part(Flat(1, 1, 512, 512))] * 12, 2**20, PLANE)]
    assert np.bincount(numbers).min() >= len(numbers) // 24


@pytest.mark.parametrize("size", [2**18, 2**20, 2**22])
def test_rare_light_is_found(size):
    movie = np.random.default_rng(0).integers(0, 2, (61, 1, 400, 400), np.uint8)
    movie[37, 0, 197:203, 197:203] = 60
    assert any(movie[core].max() == 60 for _, core in choose_samples([Part(movie)], size, MOVIE))


def test_samples_avoid_what_is_missing_or_masked(box_prior):
    image = np.full((1500, 1500), np.nan, np.float32)
    image[700:, 300:500] = 2
    mask = np.zeros(image.shape, bool)
    mask[900:] = True
    prior = box_prior(size=2**16)
    pb.fit(image, prior=prior, camera=pb.Camera(), mask=mask)
    assert len(prior.samples) > 8
    assert all(np.isfinite(block.values[block.core]).any() for block in prior.samples)
