"""The one error that is the user's to mend."""


class BadInput(Exception):
    """Its message says what is wrong, where, and what to do. Commands print it and exit 2."""
