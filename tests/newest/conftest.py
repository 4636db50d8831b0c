import environments


def pytest_terminal_summary(terminalreporter):
    """Say which releases were the newest."""
    for stamp in sorted(environments.ROOT.glob("*/.installed")) if environments.NEWEST else ():
        terminalreporter.line(f"{stamp.parent.name}: {', '.join(environments.versions(stamp.parent.name))}")
