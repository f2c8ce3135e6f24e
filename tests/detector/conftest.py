import numpy as np
import pytest
from scipy import ndimage

from photonbayes.detector import fit_detector


@pytest.fixture(scope="session")
def cells():
    """Rates with a mean of 1: smooth bright patches on a dim ground."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal((320, 320)), 7)
    rate = np.maximum(field / field.std(), 0) ** 1.5 + 0.05
    return rate / rate.mean()


@pytest.fixture(scope="session")
def volume():
    """An image or a movie with the axes T, Z, Y, X."""
    return lambda image: image.reshape(-1, 1, *image.shape[-2:])


@pytest.fixture(scope="session")
def find(volume):
    return lambda image, camera=None, mask=None: fit_detector([volume(image)], camera, mask)
