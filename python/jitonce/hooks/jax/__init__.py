"""JAX: stands in for its persistent compilation cache, in every process and for every compile.

JAX makes the key. Its own cache always misses, and each miss then goes through `once`. A computation that spans
the accelerators of several processes goes through `together` instead: see agreement.py.
"""

from __future__ import annotations

import copy
import inspect
import os
import re
import sys
from typing import Any

from .. import client
from ..barrier import Call, calls, for_program, wraps
from .agreement import Agreement

TITLE = "JAX"

# These read the cache in ways that need every process to see one directory.
_NEEDS_OWN_CACHE = (
    "jax_enable_pgle",
    "jax_compilation_cache_expect_pgle",
    "jax_compilation_cache_check_contents",
    "jax_share_autotune_config_between_hosts",
)

_PARAMETERS = {"backend", "computation", "compile_options", "host_callbacks", "module_name", "cache_key"}
_DEVICES = "executable_devices"  # a parameter since JAX 0.6.1


def install(compiler: Any) -> None:
    signature = inspect.signature(compiler._compile_and_write_cache)
    if signature.parameters.keys() - {_DEVICES} != _PARAMETERS:
        raise NotImplementedError("this version of JAX has another compilation cache")
    cache = compiler.compilation_cache

    @wraps("jax", compiler, "_compile_and_write_cache")
    def compile_once(call: Call, /, *args: Any, **kwargs: Any) -> Any:
        if not client.handles("jax"):
            return call(*args, **kwargs)
        request = _Request(compiler, signature.bind(*args, **kwargs).arguments)
        if agreement := request.agreement():
            call.defer(agreement.compile)  # whatever goes wrong here, the others must not wait for our vote
        if reason := request.reason_to_bypass():
            client.bypass("jax", request.name, reason)
            if agreement:
                agreement.compile()
            return call(*args, **kwargs)
        return request.together(agreement) if agreement else request.once()

    if _DEVICES not in signature.parameters:

        @wraps("jax", compiler, "compile_or_get_cached")
        def note_devices(call: Call, backend: Any, computation: Any, devices: Any, *args: Any, **kwargs: Any) -> Any:
            call.state = list(devices.flat)
            return call(backend, computation, devices, *args, **kwargs)

    @wraps("jax", cache, "_get_cache")
    def get_cache(call: Call, /, *args: Any, **kwargs: Any) -> Any:
        return None if _replaces_own_cache() else call(*args, **kwargs)

    if hasattr(cache, "is_persistent_cache_enabled"):
        # While this is true, XLA keeps its autotuning results in the user's cache directory.
        @wraps("jax", cache, "is_persistent_cache_enabled")
        def is_enabled(call: Call) -> bool:
            return call() and not _replaces_own_cache()  # type: ignore[no-any-return, unused-ignore]

    _share_keys_between_cpu_processes(cache.cache_key)


def stand_aside() -> None:
    """The barrier calls this when a hook has failed. JAX's own cache is not safe for ranks that write at once."""
    cache: Any = sys.modules["jax._src.compilation_cache"]
    own_cache = cache._get_cache
    cache._get_cache = lambda *args, **kwargs: None if client.handles("jax") else own_cache(*args, **kwargs)


def _option(name: str) -> bool:
    return bool(getattr(sys.modules["jax._src.config"].config, name, False))


def _replaces_own_cache() -> bool:
    return client.handles("jax") and (client.setting("mode") == "nocache" or not any(map(_option, _NEEDS_OWN_CACHE)))


def _share_keys_between_cpu_processes(keys: Any) -> None:
    """On CPUs JAX's key names the process, though the code does not depend on it."""

    @wraps("jax", keys, "_hash_accelerator_config")
    def hash_devices(call: Call, digest: Any, devices: Any, *rest: Any) -> None:
        if (count := _cpus_among(devices)) and _replaces_own_cache():
            digest.update(f"{count} CPUs".encode())
        else:
            call(digest, devices, *rest)

    @wraps("jax", keys, "get")
    def get(call: Call, module: Any, devices: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        assignment = options.device_assignment
        if assignment and _cpus_among(devices) == 1 and _replaces_own_cache():
            options = copy.deepcopy(options)  # loading assigns the real device
            options.device_assignment = type(assignment).create(sys.modules["numpy"].zeros((1, 1), int))
        return call(module, devices, options, *args, **kwargs)


def _cpus_among(devices: Any) -> int:
    """JAX passes a NumPy array of devices until 0.12.1, and a DeviceList after that."""
    return sum(device.platform == "cpu" for device in getattr(devices, "flat", devices))


class _Request:
    def __init__(self, compiler: Any, arguments: dict[str, Any]) -> None:
        self.name: str = arguments["module_name"]
        self._compiler, self._backend, self._computation = compiler, arguments["backend"], arguments["computation"]
        self._options, self._callbacks = arguments["compile_options"], arguments["host_callbacks"]
        self._devices = [arguments[_DEVICES]] if _DEVICES in arguments else []
        self._digest = arguments["cache_key"].rpartition("-")[2]

    def reason_to_bypass(self) -> str:
        if option := next(filter(_option, _NEEDS_OWN_CACHE), ""):
            return f"{option} is set"
        if type(self._backend).__name__ == "CompileOnlyPyClient":
            return "it is compiled for a device that is not here"
        if self._callbacks and "host_callbacks" not in inspect.signature(self._compiler._cache_read).parameters:
            return "this version of JAX compiles the addresses of host callbacks into the code"
        if self._has_custom_partitioning() and not _option("jax_remove_custom_partitioning_ptr_from_cache_key"):
            return "JAX knows a custom_partitioning rule only by its address"
        return ""

    def agreement(self) -> Agreement | None:
        """None where this process may compile or load whatever the others do. On CPUs, XLA tunes nothing."""
        job = self._compiler.distributed.global_state
        # With this option, JAX has one process compile and send the result to the others.
        if self._backend.platform == "cpu" or job.client is None or _option("jax_share_binary_between_hosts"):
            return None
        noted = (call.state for call in calls() if call.runtime == "jax" and call.state is not None)
        devices = self._devices[0] if self._devices else next(noted)
        me, processes = self._backend.process_index(), sorted({device.process_index for device in devices})
        return Agreement(job.client, self.name, me, processes) if len(processes) > 1 else None

    def once(self) -> Any:
        return client.once(self._key(), load=self._load, build=self._compile, dump=self._backend.serialize_executable)

    def together(self, agreement: Agreement) -> Any:
        """There is no lease, since a process that waited for one would keep its holder waiting in the compile."""

        def load(entry: bytes) -> Any:
            executable = self._deserialize(entry)
            if not agreement.all_load(entry):
                raise client.Uncachable("another process of the computation did not load this entry")
            self._record_hit()
            return executable

        ticket = client.get(self._key(), hold=0)
        if loaded := ticket.try_load(load):
            return loaded[0]
        agreement.compile()
        executable = self._compile()
        if agreement.is_first:  # were there several writers, their nodes might each keep an entry of their own
            ticket.try_put(lambda: self._backend.serialize_executable(executable))
        else:
            ticket.abandon("the computation's first process stores it")
        return executable

    def _key(self) -> client.Key:
        parts = {
            "jax": sys.modules["jax.version"].__version__,
            "platform": f"{self._backend.platform} {self._backend.platform_version}",
            "computation and options": self._digest,
        }
        if self._backend.platform == "cpu":  # XLA splits each loop into at most this many parts
            parts["threads"] = os.environ.get("PJRT_NPROC") or os.environ.get("NPROC") or _usable_cpus()
            parts["instructions"] = _instructions(self._backend)
        return client.Key("jax", self.name, parts)

    def _has_custom_partitioning(self) -> bool:
        modules = map(sys.modules.get, ("jax._src.custom_partitioning", "jax.experimental.custom_partitioning"))
        in_use = any(getattr(module, "_sharding_callbacks", None) for module in modules)
        return in_use and "CustomSPMDPartitioning" in self._computation.operation.get_asm(large_elements_limit=0)

    def _compile(self) -> Any:
        compile_module = getattr(self._compiler, "backend_compile_and_load", None) or self._compiler.backend_compile
        arguments = (self._backend, self._computation, *self._devices, self._options, self._callbacks)
        return for_program(compile_module, *arguments)

    def _load(self, entry: bytes) -> Any:
        executable = self._deserialize(entry)
        self._record_hit()
        return executable

    def _deserialize(self, entry: bytes) -> Any:
        callbacks = [self._callbacks] if self._callbacks else []
        return self._backend.deserialize_executable(entry, *self._devices, self._options, *callbacks)

    def _record_hit(self) -> None:
        self._compiler.monitoring.record_event("/jax/compilation_cache/cache_hits")


def _usable_cpus() -> str:
    return str(len(os.sched_getaffinity(0)))


def _instructions(backend: Any) -> str:
    """XLA compiles for the CPU that this process sees. Under an emulator, such as valgrind, that is not the agent's.

    They are in the topology that JAX would have hashed, beside the process's number.
    """
    xla = sys.modules["jax._src.lib"].xla_client
    try:
        topology = xla.get_topology_for_devices(backend.local_devices()[:1]).serialize()
    except RuntimeError:  # this XLA cannot describe a CPU, so JAX's own key has none either
        return ""
    return b" ".join(re.findall(rb"\+([a-z0-9][a-z0-9._-]+)", topology)).decode()
