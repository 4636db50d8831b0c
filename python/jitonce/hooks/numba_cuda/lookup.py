"""Gets and puts one CUDA kernel. Numba sees a Lookup as the cache of a single compile."""

from __future__ import annotations

import os
import pickle
import sys
from typing import Any

from numba.core import config, target_extension, types
from numba.core.caching import NullCache

from .. import client, warn_once
from ..barrier import Call, catching, for_program, guard
from ..client import Uncachable
from ..numba.keys import parts
from ..numba.keys.graph import digest_of
from ..numba.keys.names import name_of
from . import toolkit
from .inputs import FAST_CALLEES, Inputs, history

__all__ = ["Lookup", "NullCache", "name_of"]

RUNTIME = "numba-cuda"  # in keys; the setting that turns it off is Numba's

_skipped_helpers: set[str] = set()  # the precise ones that the loaded kernels would have compiled


class Lookup(NullCache):
    """Holds the ticket from Numba's load_overload to its save_overload, or until the hooked call ends."""

    def __init__(self, call: Call, dispatcher: Any, args: tuple[Any, ...]) -> None:
        self._call, self._dispatcher, self._args = call, dispatcher, args
        self._name = name_of(dispatcher.py_func)
        self._parts: dict[str, str] = {}
        self._ticket: client.Ticket | None = None
        self._refusal = ""  # why there is no key
        self._precise_helpers: set[str] = set()  # those that the key names

    def _load_overload(self, context: Any) -> Any:
        if not self._dispatcher._can_compile:
            return None  # Numba is about to refuse
        with target_extension.target_override("cuda"):  # as its own cache does
            for_program(context.refresh)
        if setting := parts.printing_setting() or ("NUMBA_CUDA_NRT_STATS" * getattr(config, "CUDA_NRT_STATS", 0)):
            client.bypass(RUNTIME, self._name, f"{setting} is set", until=self._call)
            return None
        with catching(Exception) as caught:
            config.reload_config()
            self._parts = self._present_parts()
        if caught.error is not None:
            self._refusal = _reason(caught.error)
            client.bypass(RUNTIME, self._name, self._refusal, until=self._call)
            return None
        key = client.Key(RUNTIME, self._name, {**self._parts, **self._helper_parts()})
        self._ticket = client.get(key, until=self._call)
        loaded = self._ticket.try_load(self._rebuild)
        return loaded and loaded[0]

    def _save_overload(self, kernel: Any) -> None:
        if self._ticket is not None:
            with catching(Exception) as caught:
                present = self._present_parts()
                if changed := [
                    name for name in {**present, **self._parts} if present.get(name) != self._parts.get(name)
                ]:
                    raise Uncachable(f"{changed[0]} changed during the compile")
                if self._precise_helpers & self._helpers(fastmath=True):
                    raise Uncachable("a callee with fastmath compiled a helper that a loaded kernel has without it")
                entry = _reduce(kernel, self._helpers(fastmath=False, among=kernel.library.linking_libraries))
            if caught.error is None:
                return self._ticket.put(entry)
            self._refusal = _reason(caught.error)
            self._ticket.decline(self._refusal)
        has_file = os.path.isfile(self._dispatcher.py_func.__code__.co_filename)
        if self._refusal and has_file and client.setting("mode") != "nocache":
            warn_once(
                "numba-refused",
                f"{self._name} has cache=True, but every process compiles it, because {self._refusal}. "
                "`jitonce explain` lists all such kernels",
            )

    # Numba calls these two, so they are entries into the hooks, and need the barrier too.
    load_overload = guard("numba_cuda", NullCache.load_overload, lambda _, self, __, at: self._load_overload(at))
    save_overload = guard("numba_cuda", NullCache.save_overload, lambda _, self, __, it: self._save_overload(it))

    def _present_parts(self) -> dict[str, str]:
        inputs = Inputs()
        history.check(inputs, self._dispatcher, self._args)
        return {**inputs.parts(self._dispatcher, self._args), **toolkit.key_parts()}

    def _helper_parts(self) -> dict[str, str]:
        """Numba compiles a helper, such as complex division, once, with the fastmath of the first function to need it.

        A kernel that asked for precise arithmetic then gets approximations too, and no other process may be served
        those. That function may be the kernel's own callee, unless the helper is there already. The helpers of loaded
        kernels count as being there, so that a warm run finds the cold run's entry.
        """
        fast: set[str] = set()
        if not self._dispatcher.targetoptions.get("fastmath"):
            fast = self._helpers(fastmath=True)
            if FAST_CALLEES in self._parts:
                self._precise_helpers = (self._helpers(fastmath=False) | _skipped_helpers) - fast
        return {
            "helpers with fastmath": digest_of(*sorted(fast)),
            "precise helpers": digest_of(*sorted(self._precise_helpers)),
        }

    def _helpers(self, *, fastmath: bool, among: list[Any] | None = None) -> set[str]:
        return {
            f"{each.fndesc.modname}.{each.fndesc.qualname}{each.signature}"
            for each in self._dispatcher.targetctx.cached_internal_func.values()
            if bool(each.target_context.fastmath) == fastmath and (among is None or each.library in among)
        }

    def _rebuild(self, entry: bytes) -> Any:
        state, precise_helpers = pickle.loads(entry)
        state["signature"] = state["signature"](types.void, self._args, None)
        state["extensions"] = self._dispatcher.targetoptions.get("extensions") or []
        kernel = sys.modules["numba.cuda.dispatcher"]._Kernel._rebuild(**state)
        kernel.objectmode = False  # Numba's _rebuild omits this, and reads it when another kernel calls this one
        kernel.bind()  # Numba would wait for the launch, when a cubin that does not load could only fail the program
        _skipped_helpers.update(precise_helpers)
        return kernel


def _reduce(kernel: Any, precise_helpers: set[str]) -> bytes:
    """The argument types and the argument handlers are the program's own objects, so the loader supplies them."""
    if getattr(kernel, "launch_config_sensitive", False):
        raise Uncachable("it depends on how it is launched")
    state = {**kernel._reduce_states(), "signature": type(kernel.signature), "extensions": None}
    if not kernel.debug:  # only then can it raise
        state["call_helper"] = None
    with catching(RuntimeError, pickle.PicklingError, AttributeError) as caught:
        return pickle.dumps((state, sorted(precise_helpers)), 4)
    raise Uncachable(f"Numba cannot save it ({caught.error})")


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, Uncachable) else f"jitonce failed on it: {error!r}"
