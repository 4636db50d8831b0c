"""Sets up a Bohrium from pip, which picks its configuration file at import and reads it at first use."""

from __future__ import annotations

import os
from types import ModuleType

from . import client


def install(module: ModuleType) -> None:
    if client.handles("bohrium"):
        prefixes = ("BH_", "HOME", "JITONCE_INTERNAL_BOHRIUM")
        variables = {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
        if variables.get("BH_CONFIG"):
            variables["BH_CONFIG"] = os.path.abspath(variables["BH_CONFIG"])
        os.environ.update(client.call("bohrium", variables))
