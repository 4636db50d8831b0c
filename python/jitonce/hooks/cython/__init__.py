"""Cython: pyximport and `cython.inline` build in a private directory, and their translations to C are entries."""

import sys

TITLE = "Cython"


def is_supported() -> bool:
    return not str(getattr(sys.modules.get("Cython"), "__version__", "0.")).startswith("0.")
