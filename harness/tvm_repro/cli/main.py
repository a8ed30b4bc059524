"""The entry point. It turns each failure into one message and an exit status.

It imports nearly nothing before it is ready for Ctrl-C.
"""

import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

from tvm_repro.errors import ReproError

_INTERRUPTED = 130
# `git bisect run` takes any lower status for a verdict.
_PROBE_ABORT = 128


def main() -> None:
    # Start-up makes many objects and no garbage.
    gc.set_threshold(50_000)
    try:
        from tvm_repro.cli.group import run

        status = run()
    except KeyboardInterrupt:
        _leave("interrupted", _INTERRUPTED)
    except SystemExit as leaving:
        status = _failure(leaving.code) if isinstance(leaving.code, int) and leaving.code else 0
    except ReproError as error:
        _leave(str(error), _failure(error.status))
    except OSError as error:
        _leave(str(error), _failure(ReproError.status))
    except Exception:
        import traceback

        # Python's own status, 1, is an answer of several commands.
        _leave(
            f"this is a bug of tvm-repro. Please report it.\n{traceback.format_exc()}",
            _failure(ReproError.status),
        )
    _exit(status)


def _failure(status: int) -> int:
    return _PROBE_ABORT if sys.argv[1:2] == ["probe"] else status


def _leave(message: str, status: int) -> NoReturn:
    from tvm_repro.reports.text import printable

    print(f"tvm-repro: {printable(message)}", file=sys.stderr)
    _exit(status)


def _exit(status: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with suppress(BrokenPipeError):
            stream.flush()
    # Without waiting for threads or tearing down modules. Every process that they started ends with this one.
    os._exit(status)
