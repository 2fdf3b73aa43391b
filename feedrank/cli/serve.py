"""`feedrank serve`."""


def serve() -> None:
    raise NotImplementedError
