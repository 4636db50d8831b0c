"""Starts jitonce's hooks, then runs the sitecustomize that this one hides."""

import os
import sys

_HERE = os.path.dirname(__file__)


def _start_hooks() -> None:
    try:
        __import__("_jitonce").start()
    except Exception as error:
        print(f"jitonce: the Python hooks did not load ({error!r}); compiling privately", file=sys.stderr)


def _run_hidden_sitecustomize() -> None:
    search = [path for path in sys.path if not _holds_hooks(path) and path != _HERE]
    for finder in sys.meta_path:
        spec = finder.find_spec(__name__, search) if hasattr(finder, "find_spec") else None
        if spec is not None and spec.loader is not None:
            from importlib.util import module_from_spec

            module = sys.modules[__name__] = module_from_spec(spec)
            spec.loader.exec_module(module)
            return


def _holds_hooks(path: str) -> bool:
    # By name, so that another version's hooks are passed over too, at no cost in lookups.
    return os.path.basename(path).startswith("jitonce-hooks-")


if _holds_hooks(_HERE):  # and is not the source tree, which an editable install puts on the path
    _start_hooks()
_run_hidden_sitecustomize()
