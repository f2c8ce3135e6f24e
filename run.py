"""Run a command in the project's own environment, which is set up on first use.

    python run.py photonbayes denoise sample_images/cells.tif -o maps
    python run.py pytest
    python run.py --extra napari napari

This is `uv run` for a machine with only Python and pip. uv goes to .tools/ and the locked packages to .venv/,
so the system's Python is left alone.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TOOLS = ROOT / ".tools"


def find_uv():
    return shutil.which(
        "uv", path=os.pathsep.join([str(TOOLS / "bin"), str(TOOLS / "Scripts"), *os.get_exec_path()])
    )


def main(arguments):
    if not arguments:
        return __doc__
    if not find_uv():
        # With --target, pip also serves a Python that is marked as externally managed.
        subprocess.call(
            [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", TOOLS, "uv"]
        )
    if not (uv := find_uv()):
        return "pip could not install uv. Get it from https://docs.astral.sh/uv/ and run this again."
    try:
        return subprocess.call([uv, "run", "--frozen", "--project", ROOT, *arguments])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
