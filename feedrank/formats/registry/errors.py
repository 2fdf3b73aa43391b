class RegistryError(Exception):
    """The registry cannot be used, through no fault of any message. The text is one line for the operator."""


class RegistryUnavailable(RegistryError):
    """The registry may come back by itself, so the call is worth repeating."""
