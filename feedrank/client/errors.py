class ClientError(Exception):
    """The client is set up wrongly, or is closed. The other errors are kinds of this one."""


class NoAnswer(ClientError, TimeoutError):
    """No slate came in time, or Kafka did not confirm some events or items. Sending again is safe."""


class Refused(ClientError, ValueError):
    """The message is wrong, and would be refused again."""
