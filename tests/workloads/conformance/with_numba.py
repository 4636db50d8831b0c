import contract
from numba import njit
from numba.core import errors, event


class Watcher(event.Listener):
    def on_start(self, e):
        if e.data["name"].startswith("native_lowering") and e.data["qualname"] == "kernel":
            contract.compiling("kernel")

    def on_end(self, e):
        pass


@njit(cache=True)
def nonsense(x):
    return x.nonsense


@njit(cache=True)
def kernel(x):
    return 3 * x + 1


event.register("numba:run_pass", Watcher())
contract.main(broken=lambda: nonsense(1), error=errors.TypingError, working=lambda: kernel(4))
