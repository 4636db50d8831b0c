"""JAX: stands in for its persistent compilation cache, in every process and for every compile.

JAX makes the key. Its own cache always misses, and each miss then goes through `once`.
"""

from __future__ import annotations

import copy
import inspect
import sys
from types import ModuleType
from typing import Any

from . import client

# With this, XLA splits autotuning among the processes of a computation, so none can finish alone.
_SHARDED_AUTOTUNING = "xla_gpu_shard_autotuning"

# These read the cache in ways that need every process to see one directory.
_NEEDS_OWN_CACHE = ("jax_enable_pgle", "jax_compilation_cache_expect_pgle", "jax_compilation_cache_check_contents")

_PARAMETERS = (
    "backend",
    "computation",
    "executable_devices",
    "compile_options",
    "host_callbacks",
    "module_name",
    "cache_key",
)


def install(compiler: Any) -> None:
    own_compile = compiler._compile_and_write_cache
    if tuple(inspect.signature(own_compile).parameters) != _PARAMETERS:
        raise NotImplementedError("this version of JAX has another compilation cache")
    cache = compiler.compilation_cache

    def compile_once(*args: Any, **kwargs: Any) -> Any:
        if not client.handles("jax"):
            return own_compile(*args, **kwargs)
        request = _Request(compiler, *args, **kwargs)
        if option := _option_that_needs_own_cache():
            client.bypass("jax", request.name, f"{option} is set")
            return own_compile(*args, **kwargs)
        return request.once()

    own_cache, own_switch = cache._get_cache, cache.is_persistent_cache_enabled
    _share_keys_between_cpu_processes(cache.cache_key)
    cache._get_cache = lambda backend: None if _replaces_own_cache() else own_cache(backend)
    # Or XLA would keep its autotuning results in the user's directory.
    cache.is_persistent_cache_enabled = lambda: own_switch() and not _replaces_own_cache()
    compiler._compile_and_write_cache = compile_once


def _option_that_needs_own_cache() -> str:
    config = sys.modules["jax._src.config"].config
    return next((name for name in _NEEDS_OWN_CACHE if getattr(config, name, False)), "")


def _replaces_own_cache() -> bool:
    return client.handles("jax") and (client.setting("mode") == "nocache" or not _option_that_needs_own_cache())


def _share_keys_between_cpu_processes(keys: Any) -> None:
    """On CPUs JAX's key names the process, though the code depends only on the flavour."""
    hash_devices, own_key = keys._hash_accelerator_config, keys.get

    def hash_devices_unless_cpus(digest: Any, devices: Any, *rest: Any) -> None:
        if devices.flat[0].platform == "cpu" and _replaces_own_cache():
            digest.update(f"{devices.size} CPUs".encode())
        else:
            hash_devices(digest, devices, *rest)

    def get(module: Any, devices: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        assignment = options.device_assignment
        if assignment and devices.size == 1 and devices.flat[0].platform == "cpu" and _replaces_own_cache():
            options = copy.deepcopy(options)  # loading assigns the real device
            options.device_assignment = type(assignment).create(keys.np.zeros((1, 1), int))
        return own_key(module, devices, options, *args, **kwargs)

    keys._hash_accelerator_config, keys.get = hash_devices_unless_cpus, get


class _Request:
    def __init__(
        self,
        compiler: ModuleType,
        backend: Any,
        computation: Any,
        executable_devices: Any,
        compile_options: Any,
        host_callbacks: Any,
        module_name: str,
        cache_key: str,
    ) -> None:
        self.name = module_name
        self._compiler, self._backend, self._computation = compiler, backend, computation
        self._devices, self._options, self._callbacks = executable_devices, compile_options, host_callbacks
        self._digest = cache_key.rpartition("-")[2]

    def once(self) -> Any:
        parts = {
            "jax": sys.modules["jax.version"].__version__,
            "platform": f"{self._backend.platform} {self._backend.platform_version}",
            "computation and options": self._digest,
        }
        key = client.Key("jax", self.name, parts)
        try:
            return client.once(key, load=self._load, build=self._compile_alone, dump=self._dump)
        except Exception as error:
            if _SHARDED_AUTOTUNING not in str(error):
                raise
        # This XLA lacks the option. Every process finds that, and none holds a lease now.
        return self._compile(self._options)

    def _compile_alone(self) -> Any:
        if self._devices.is_fully_addressable:
            return self._compile(self._options)
        options = copy.deepcopy(self._options)
        others = [pair for pair in options.env_option_overrides if pair[0] != _SHARDED_AUTOTUNING]
        options.env_option_overrides = [*others, (_SHARDED_AUTOTUNING, False)]
        return self._compile(options)

    def _compile(self, options: Any) -> Any:
        compile_module = getattr(self._compiler, "backend_compile_and_load", None) or self._compiler.backend_compile
        return compile_module(self._backend, self._computation, self._devices, options, self._callbacks)

    def _load(self, entry: bytes) -> Any:
        callbacks = (self._callbacks,) if self._callbacks else ()
        return self._backend.deserialize_executable(entry, self._devices, self._options, *callbacks)

    def _dump(self, executable: Any) -> bytes:
        # Where JAX's own cache takes no callbacks, the code holds their addresses.
        if self._callbacks and "host_callbacks" not in inspect.signature(self._compiler._cache_read).parameters:
            raise client.Uncachable("it has host callbacks")
        entry: bytes = self._backend.serialize_executable(executable)
        return entry
