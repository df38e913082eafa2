"""The real data sets, which are outside the repository. Tests that need them skip without them."""

from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"

requires_real_data = pytest.mark.skipif(
    not DATA_DIRECTORY.is_dir(), reason="the real data sets are not present"
)
