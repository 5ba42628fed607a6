"""The tests of every built-in entry, with 1,000 simulated patients held out."""

import os
import sys

import pytest

if __name__ == "__main__":
    os.environ["HELD_OUT_PATIENTS"] = "1000"
    sys.exit(pytest.main(["tests/imaging/test_entries.py", "-k", "each_entry"]))
