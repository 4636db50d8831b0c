import probe  # noqa: F401
