"""Recipes: how to ask for one of Numba's compiles again, in another process and perhaps after an edit or an upgrade.

writing.py    describes a compile that has just been stored
spelling.py   turns that description into text and back, with types and functions by name
replay.py     asks for the compile again, in a worker
deferring.py  puts off the signatures that a module declares, so that workers can share those out too

A worker goes through the same hooks as a program, so whatever it compiles gets the key that it deserves.
"""
