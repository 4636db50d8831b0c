import logging

import contract
import loopy as lp
import numpy as np


class Watcher(logging.Handler):
    def emit(self, record):
        if record.getMessage().startswith("triple: generate code: start"):
            contract.compiling("triple")


def generate(name, statement):
    kernel = lp.make_kernel("{[i]: 0<=i<n}", statement, name=name, lang_version=(2018, 2), target=lp.CTarget())
    return lp.generate_code_v2(lp.add_dtypes(kernel, {"x": np.float64})).device_code()


log = logging.getLogger("loopy.codegen")
log.setLevel(logging.DEBUG)
log.addHandler(Watcher())
contract.main(
    broken=lambda: generate("nonsense", "y[i] = x[i] + untyped[i]"),
    error=lp.LoopyError,
    working=lambda: generate("triple", "y[i] = 3*x[i] + 1"),
)
