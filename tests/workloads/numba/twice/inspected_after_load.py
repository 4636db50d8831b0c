"""All the ways to look at a compile work after a load, and none of them changes the kernel."""

import io

from numba import cfunc, float64, njit, vectorize

half = njit(lambda x: x * 0.5)
half(1.0)
(signature,) = half.signatures
result = half.overloads[signature]
assert f"@{result.fndesc.mangled_name}" in half.inspect_llvm(signature).replace('"', "")
assert "mul" in half.inspect_asm(signature)
assert result.metadata["pipeline_times"] and result.metadata["timers"]["llvm_lock"] > 0
assert result.type_annotation.typemap["x"] == result.fndesc.typemap["x"] == float64
half.inspect_types(file=(text := io.StringIO()))
assert ":: float64" in text.getvalue()
assert half.overloads[signature] is result and half.signatures == [signature]

callback = cfunc("f8(f8)")(lambda x: x * 0.5)
assert callback.native_name in callback.inspect_llvm()
(loop,) = vectorize(["f8(f8)"])(lambda x: x * 0.5)._dispatcher.overloads.values()
assert loop.metadata["pipeline_times"]
