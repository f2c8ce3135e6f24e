import numpy as np
import pytest


@pytest.fixture
def noise():
    """Seeded random images, in which any swap of planes or pixels shows."""
    generator = np.random.default_rng(0)

    def make(*shape, dtype="uint16"):
        return generator.integers(1, 120, shape).astype(dtype)

    return make
