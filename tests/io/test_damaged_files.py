"""Cut, zeroed and flipped bytes give no traceback and no hang, and no cut file is read as whole."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the memory of a process")
def test_a_seeded_fuzz_finds_no_fault(tmp_path):
    command = [sys.executable, "-m", "tests.io.fuzz", tmp_path, "0", "90"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
