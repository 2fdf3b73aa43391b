class NotFound(Exception):
    """What the operator named is not there. The text says what to do."""


class Ambiguous(NotFound):
    """What the operator named could be several things."""
