class Refused(Exception):
    """What was asked cannot be done. The text tells the operator why."""

    status = 400


class Outdated(Refused):
    """It was asked of rules that are no longer the live ones."""

    status = 409
