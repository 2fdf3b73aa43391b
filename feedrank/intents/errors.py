class IntentsError(Exception):
    """A model of intents cannot be trained, read or measured. The text names the cause."""
