"""Loads the hooks where PYTHONPATH did not bring them: under `python -I`, and in `jitonce.enable()`."""

import os
import sys

_PACKAGE = "_jitonce"


def start() -> None:
    """Have the hooks follow the environment. A process keeps the version that it loaded first."""
    directory = os.environ.get("JITONCE_INTERNAL_HOOKS")
    if _PACKAGE not in sys.modules and directory:
        _load(os.path.join(directory, _PACKAGE, "__init__.py"))
    if _PACKAGE in sys.modules:
        sys.modules[_PACKAGE].start()


def start_with_interpreter() -> None:
    """Python calls this through the wheel's .pth or .start file. With the hooks on sys.path, sitecustomize does it."""
    directory = os.environ.get("JITONCE_INTERNAL_HOOKS")
    if not directory or directory in sys.path:
        return
    try:
        start()
    except Exception as error:
        # A .pth file can run twice, and the interpreter's children would fail in the same way.
        del os.environ["JITONCE_INTERNAL_HOOKS"]
        if sys.stderr is not None:
            sys.stderr.write(f"jitonce: the Python hooks did not load ({error!r}); compiling privately\n")


def _load(path: str) -> None:
    from importlib.util import module_from_spec, spec_from_file_location  # slow, and most interpreters never get here

    spec = spec_from_file_location(_PACKAGE, path)
    if spec is None or spec.loader is None:
        raise ImportError(path)
    sys.modules[_PACKAGE] = module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[_PACKAGE])
    except BaseException:
        del sys.modules[_PACKAGE]
        raise
