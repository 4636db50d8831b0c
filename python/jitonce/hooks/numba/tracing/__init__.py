"""Finds the inputs of a compile that its source does not show, and checks them in a process that wants to load it.

trace.py     the record of one compile, which patching/watch.py fills in
questions.py what Numba asked of extensions, in a form that another process can ask again
answers.py   fingerprints of what the extensions reply
callees.py   which version of each jitted callee the compile linked
helpers.py   the same for the small functions that Numba compiles for its own lowering
recursion.py calls that Numba links by name
warned.py    the compile's warnings, and how a load shows them again
"""
