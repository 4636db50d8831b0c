"""All the places where the hook takes hold of Numba. Each module has an `install`.

compiles.py   the start of each compile, where a Lookup replaces the function's cache; request.py has the details
subroutines.py the same for the helpers that Numba compiles without a dispatcher
uncached.py   the compiles that have no cache to replace, which are only counted
watch.py      type inference and lowering, to fill in the trace
links.py      addresses and recursive calls, which a process that loads must fill in
loops.py      the loops around ufuncs and gufuncs, which are entries of their own
marks.py      `cache=True`
births.py     the making of each jitted function, so that a recipe can name it
inspection.py the ways in which a program looks at what has been compiled
wrapping.py   applies all of these, or none
"""
