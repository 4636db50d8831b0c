"""A private directory lasts for as long as its process can use it, and no longer."""

import os

from builders.toolchain import PROGRAMS, python

# Exit handlers run latest first, so this one runs after any that the hooks register on the way.
AT_EXIT = f"""
import atexit, ctypes, os, sys
atexit.register(lambda: print(os.path.exists(library), library))
sys.path.append({str(PROGRAMS)!r})
import modules
load = ctypes.CDLL
ctypes.CDLL = lambda path, *more, **options: globals().update(library=path) or load(path, *more, **options)
modules.with_codepy(1)
"""


def test_exit_handlers_still_find_what_was_built(cluster, tools):
    """One may pickle an operator for a checkpoint, and that of multiprocessing waits for children."""
    process = cluster.run(
        "sh", "-c", '"$0" -c "$1" > said; cat said; ls $(cut -d" " -f2 said) || :', python("codepy"), AT_EXIT
    )
    [(existed, library)] = map(str.split, process.stdout.splitlines())  # ls has found nothing, while the run lasted
    assert (existed, os.path.basename(library)) == ("True", "k.so")
