"""Starts jitonce's hooks, then runs the sitecustomize that this one hides.

Every Python that a job starts finds this file on PYTHONPATH, so it must run on any of them, from 2.7 on. That is why
its types stand in comments.
"""

import os
import sys

_HERE = os.path.dirname(__file__)
_OLDEST = (3, 9)


def _start_hooks():  # type: () -> None
    try:
        __import__("_jitonce").start()
    except Exception as error:
        _keep_numba_apart()
        if sys.stderr is not None:
            sys.stderr.write("jitonce: the Python hooks did not load (%r); compiling privately\n" % (error,))


def _keep_numba_apart():  # type: () -> None
    """Without the hooks, the run's processes would share one directory for Numba's own cache, and race in it."""
    run = os.environ.get("JITONCE_INTERNAL_PRIVATE")
    if run and os.environ.get("NUMBA_CACHE_DIR", "").startswith(run + os.sep):
        os.environ["NUMBA_CACHE_DIR"] = os.path.join(run, "numba-process-%d" % os.getpid())


def _run_hidden_sitecustomize():  # type: () -> None
    search = [path for path in sys.path if not _holds_hooks(path) and path != _HERE]
    if sys.version_info[:2] < (3, 5):
        _run_by_imp(search)
        return
    for finder in sys.meta_path:
        spec = finder.find_spec(__name__, search) if hasattr(finder, "find_spec") else None
        if spec is not None and spec.loader is not None:
            from importlib.util import module_from_spec

            module = sys.modules[__name__] = module_from_spec(spec)
            spec.loader.exec_module(module)
            return


def _run_by_imp(search):  # type: (list[str]) -> None
    imp = __import__("imp")
    try:
        found = imp.find_module(__name__, search)
    except ImportError:
        return
    # Python 2 empties a module that nothing refers to, even while its code runs.
    sys.modules["_jitonce_sitecustomize"] = sys.modules.pop(__name__)
    try:
        imp.load_module(__name__, *found)
    finally:
        if found[0]:
            found[0].close()


def _holds_hooks(path):  # type: (str) -> bool
    # By name, so that another version's hooks are passed over too, at no cost in lookups.
    return os.path.basename(path).startswith("jitonce-hooks-")


if _holds_hooks(_HERE):  # and is not the source tree, which an editable install puts on the path
    if sys.version_info[:2] >= _OLDEST:
        _start_hooks()
    else:
        _keep_numba_apart()
_run_hidden_sitecustomize()
