"""Makes Numba's cache=True do nothing."""

from numba.core import caching

caching.Cache.load_overload = caching.Cache.save_overload = lambda *_: None
