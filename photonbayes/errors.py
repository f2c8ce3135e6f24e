"""The errors that a user can cause. Each message names the file or argument, the cause and the way out."""


class PhotonBayesError(Exception):
    """Base of every error that a user can cause."""


class InputError(PhotonBayesError, ValueError):
    """An argument or an array that cannot be used."""


class OutsideError(InputError, IndexError):
    """An index that a stack does not have."""


class FileError(PhotonBayesError):
    """A file or folder that cannot be read or written."""


class PhotonBayesWarning(UserWarning):
    """The result stands, but the user must know how it came about."""
