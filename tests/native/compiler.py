"""Runs `jitonce cc` on a real compiler, and counts its compiles."""

import ctypes

import environments

SHARED = ["-O2", "-march=native", "-fPIC", "-shared"]


class Compiler:
    """A real compiler behind a script that logs each call which does more than preprocess."""

    def __init__(self, cluster, real):
        if real.startswith("clang"):
            environments.debian("opencl")
        self.cluster, self.path, self._log = cluster, cluster.root / "compiler", cluster.root / "calls"
        self.real = real
        self.become(real)
        self.flags = []  # for jitonce
        self._loaded = 0

    def become(self, real):
        self.path.write_text(f'#!/bin/sh\ncase " $* " in *" -E "*) ;; *) echo >>{self._log};; esac\nexec {real} "$@"\n')
        self.path.chmod(0o755)

    def write(self, name, text):
        path = self.cluster.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def take_count(self):
        count = len(self._log.read_text()) if self._log.exists() else 0
        self._log.write_text("")
        return count

    def start(self, *arguments, **options):
        return self.cluster.start_plain(self.cluster.binary, "cc", *self.flags, self.path, *arguments, **options)

    def run(self, *arguments, status=0, **options):
        return self.start(*arguments, **options).wait(status)

    def call(self, *arguments, returns=ctypes.c_int, **options):
        """Build a library. Returns what its k() returns, and how many compiles that took."""
        self._loaded += 1
        library = self.cluster.work / f"{self._loaded}.so"
        self.run(*SHARED, *arguments, "-o", library, **options)
        function = ctypes.CDLL(library).k
        function.restype = returns
        return function(), self.take_count()
