"""Turns a compile into an entry, and an entry back into a compile's result.

lookup.py     gets and puts entries, in the place of Numba's cache
entry.py      what an entry holds; how it is made, checked against this process, and loaded
code.py       machine code with its description; elf.py reads its symbols
addresses.py  points that code at this process's arrays, functions and objects
loaded.py     a loaded result, which answers inspection as a compiled one does
live.py       pickles that refer to the program's functions, classes and types instead of copying them
places.py     how an entry names such an object, by its place in the key's graph
signatures.py gives callees the signatures that a compile of their loaded caller would have given them
frozen_helpers.py  does the same for the values that the overloads and intrinsics inside it would have frozen
"""
