"""Fingerprints what a compile can read, before it starts.

parts.py      the named parts of a key
session.py    the one graph of fingerprints that an outermost compile shares with the compiles nested in it
graph.py      digests of object graphs, cycles included
values.py     how each kind of value appears in that graph; contents.py has the insides of types, classes and objects
pointers.py   values that machine code reaches by their address
references.py the values that a function reads from outside itself, found with bytecode.py
frozen.py     those of them that Numba freezes into machine code
outside.py    files, random numbers and the environment, as code that runs during a compile may read them
memos.py      digests that are carried from one compile to the next
extensions.py an index of what the program has registered with Numba
tables.py     tables that keep nothing alive
names.py      names that all processes agree on, and whether code belongs to the toolchain or to the program
"""
