"""The ways a command can fail. `cli.main` turns each into one message and an exit status."""


class ReproError(Exception):
    """A failure whose message says what failed, on what, and what to do next."""

    status = 3


class UsageError(ReproError):
    """The user's command or input is wrong."""

    status = 2


class MachineError(ReproError):
    """The harness, sandbox, network or machine failed. It gives `error` cells and is never stored."""


class UnreachableError(MachineError):
    """A submodule's commits can be had neither from the clone nor from its URL."""


class UnusableError(ReproError):
    """This TVM cannot run cases. The message's first line is the cell's reason, and the rest its log."""


class UnbuildableError(UnusableError):
    """TVM's source is at fault: it does not build, or fails the health check."""


class ConflictError(UnusableError):
    """A patch series does not apply."""
