"""The errors that opake raises."""

__all__ = ["ConfigurationError", "InputTypeError", "MissingDependencyError", "OpakeError"]


class OpakeError(Exception):
    """The base of every error that opake defines."""


class InputTypeError(OpakeError, TypeError):
    """An argument has the wrong type."""


class ConfigurationError(OpakeError, ValueError):
    """An argument or a setting has the right type, but a value that cannot be served."""


class MissingDependencyError(OpakeError, ImportError):
    """A feature needs an optional package that is not installed."""
