"""JAX: stands in for its persistent compilation cache, in every process and for every compile.

JAX makes the key. Its own cache always misses, and each miss then goes through `once`.
"""

from __future__ import annotations

import copy
import inspect
import os
import re
import sys
from typing import Any

from . import client
from .barrier import Call, for_program, wraps

TITLE = "JAX"

# With this, XLA splits autotuning among the processes of a computation, so none can finish alone.
_SHARDED_AUTOTUNING = "xla_gpu_shard_autotuning"

# These read the cache in ways that need every process to see one directory.
_NEEDS_OWN_CACHE = ("jax_enable_pgle", "jax_compilation_cache_expect_pgle", "jax_compilation_cache_check_contents")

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
        if reason := request.reason_to_bypass():
            client.bypass("jax", request.name, reason)
            return call(*args, **kwargs)
        return request.once()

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

    def once(self) -> Any:
        parts = {
            "jax": sys.modules["jax.version"].__version__,
            "platform": f"{self._backend.platform} {self._backend.platform_version}",
            "computation and options": self._digest,
        }
        if self._backend.platform == "cpu":  # XLA splits each loop into at most this many parts
            parts["threads"] = os.environ.get("PJRT_NPROC") or os.environ.get("NPROC") or _usable_cpus()
            parts["instructions"] = _instructions(self._backend)
        key = client.Key("jax", self.name, parts)
        try:
            return client.once(key, load=self._load, build=self._compile_alone, dump=self._backend.serialize_executable)
        except RuntimeError as error:
            if _SHARDED_AUTOTUNING not in str(error):
                raise
        # This XLA lacks the option. Every process finds that, and none holds a lease now.
        return self._compile(self._options)

    def _has_custom_partitioning(self) -> bool:
        modules = map(sys.modules.get, ("jax._src.custom_partitioning", "jax.experimental.custom_partitioning"))
        in_use = any(getattr(module, "_sharding_callbacks", None) for module in modules)
        return in_use and "CustomSPMDPartitioning" in self._computation.operation.get_asm(large_elements_limit=0)

    def _compile_alone(self) -> Any:
        in_job = self._compiler.distributed.global_state.client is not None
        if not in_job or self._options.num_replicas * self._options.num_partitions == 1:
            return self._compile(self._options)
        options = copy.deepcopy(self._options)
        others = [pair for pair in options.env_option_overrides if pair[0] != _SHARDED_AUTOTUNING]
        options.env_option_overrides = [*others, (_SHARDED_AUTOTUNING, False)]
        return self._compile(options)

    def _compile(self, options: Any) -> Any:
        compile_module = getattr(self._compiler, "backend_compile_and_load", None) or self._compiler.backend_compile
        return for_program(compile_module, self._backend, self._computation, *self._devices, options, self._callbacks)

    def _load(self, entry: bytes) -> Any:
        callbacks = [self._callbacks] if self._callbacks else []
        executable = self._backend.deserialize_executable(entry, *self._devices, self._options, *callbacks)
        self._compiler.monitoring.record_event("/jax/compilation_cache/cache_hits")
        return executable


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
