import importlib.util
import os
import sys

import pytest


@pytest.fixture
def viewer(request):
    """A real napari window."""
    if not all(map(importlib.util.find_spec, ("napari", "pytestqt"))):
        pytest.skip("needs the napari extra and pytest-qt")
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        pytest.skip("needs a screen: run pytest under xvfb-run")
    import napari

    request.getfixturevalue("qtbot")
    viewer = napari.Viewer()
    yield viewer
    viewer.close()
