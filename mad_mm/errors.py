"""The errors that the command line prints without a traceback."""


class UserError(ValueError):
    """A mistake that the user can mend. The message names the file, the cause and the remedy."""

    def __str__(self) -> str:
        # A data loader re-raises its worker's error with the traceback put before the message.
        return super().__str__().rpartition(f'{__name__}.{type(self).__name__}: ')[2].strip()


class BrokenFileError(UserError):
    """A file that is empty, cut short or unlike its partner: what users may ask to skip."""


class Interrupted(KeyboardInterrupt):
    """A run that saved itself and stopped on a signal."""

    def __init__(self, message: str, signum: int) -> None:
        super().__init__(message)
        self.signum = signum


def abridge(items: list[str], limit: int = 5, separator: str = ', ') -> str:
    """Join the first few items, and say how many more there are."""
    more = [f'and {len(items) - limit:,} more'] if len(items) > limit else []
    return separator.join(items[:limit] + more)
