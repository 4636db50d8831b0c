import logging

import loopy as lp
import numpy as np
from pytools.persistent_dict import WriteOncePersistentDict

compiles = []


class Watcher(logging.Handler):
    def emit(self, record):
        if "generate code: start" in record.getMessage():
            compiles.append("kernel")


def dictionary(n, name="injected"):
    cache = WriteOncePersistentDict(name, safe_sync=False)
    try:
        value = cache[n]
    except KeyError:
        compiles.append(name)
        cache.store_if_not_present(n, value := f"{name} {n}")
    assert value == f"{name} {n}"


def generate(n):
    statement = f"y[i] = {n}*x[i]"
    kernel = lp.make_kernel("{[i]: 0<=i<4}", statement, name="k", lang_version=(2018, 2), target=lp.CTarget())
    assert f"y[i] = {n}.0 * x[i]" in lp.generate_code_v2(lp.add_dtypes(kernel, {"x": np.float64})).device_code()


def other(n):
    dictionary(n, "other")


def warm_up():
    generate(10**6)


logging.getLogger("loopy.codegen").setLevel(logging.DEBUG)
logging.getLogger("loopy.codegen").addHandler(Watcher())
# A generation comes first, so that the lines which both reach are disturbed under a lease that does not expire.
SCENARIOS = [generate, dictionary]
