"""codepy takes one lock file for its whole cache, and waits for ever if the holder has died."""

from __future__ import annotations

import sys
import tempfile
from typing import Any

from . import barrier, building
from .barrier import Call, wraps

_CACHE_DIR = 3  # its place among the arguments after the toolchain


def install(jit: Any) -> None:
    @wraps("codepy", jit, "compile_from_string")
    def compile_from_string(call: Call, toolchain: Any, *args: Any, **options: Any) -> Any:
        """The defaults of the other parameters differ between releases, so those are passed on as they came."""
        is_positional = len(args) > _CACHE_DIR
        cache_dir = args[_CACHE_DIR] if is_positional else options.get("cache_dir")
        # A caller that names a directory may count on what is in it. Devito is one, and has its own hook.
        shares = cache_dir is None and building.can_share([getattr(toolchain, "cc", "")])
        if private := shares and building.directory("codepy"):
            building.enter(call, private)
            if is_positional:
                args = (*args[:_CACHE_DIR], private, *args[_CACHE_DIR + 1 :])
            else:
                options["cache_dir"] = private
        return call(toolchain, *args, **options)

    @wraps("codepy", sys.modules["codepy.toolchain"].GCCLikeToolchain, "get_dependencies")
    def get_dependencies(call: Call, *args: Any, **options: Any) -> Any:
        """codepy would run the preprocessor after each build, which takes longer than a hit.

        It gets one dependency that soon goes instead. So it always builds again, and `jitonce cc` checks the headers.
        """
        build = next((outer for outer in barrier.calls() if outer.runtime == "codepy" and outer is not call), None)
        if build is None or not building.current():
            return call(*args, **options)
        stand_in = tempfile.NamedTemporaryFile(dir=building.current())  # noqa: SIM115
        build.defer(stand_in.close)
        return {stand_in.name}
