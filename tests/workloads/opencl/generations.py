import logging
import sys
import warnings


class _Counter(logging.Handler):
    def emit(self, record):
        if "generate code: start" in record.getMessage():
            print("codegen", file=sys.stderr)


def count_generations():
    """Print "codegen" on stderr whenever Loopy's own log says that it generates code."""
    warnings.simplefilter("ignore")
    log = logging.getLogger("loopy.codegen")
    log.setLevel(logging.DEBUG)
    log.addHandler(_Counter())
