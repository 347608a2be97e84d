import subprocess
import sys

import pytest


@pytest.mark.parametrize("state", ["enable", "disable"])
def test_the_garbage_collector_is_left_as_the_app_had_it(state):
    program = f"import gc; gc.{state}(); import toolwatch; toolwatch.instrument(); print(gc.isenabled())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{state == 'enable'}\n"
