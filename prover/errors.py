"""The errors that reach users. Each message names the cause and the remedy."""


class ProverError(Exception):
    """An error that the user can correct."""


class ServerError(ProverError):
    """The Lean server refused a request."""


class RequestError(ServerError):
    """The request failed, and the process is still running."""


class ServerDied(ServerError):
    """The Lean process has exited, and its states are invalid."""

    def __init__(self, message: str, *, is_suspect: bool, is_certain: bool = False) -> None:
        super().__init__(message)
        #: Whether no other request can have been the cause.
        self.is_certain = is_certain
        #: Whether the request that raised this may be what killed the process.
        self.is_suspect = is_suspect


class TacticFailure(Exception):
    """A tactic did not parse, failed, or left a `sorry`."""


class Interrupted(Exception):
    """The work was stopped, or the text that it was for has changed."""
