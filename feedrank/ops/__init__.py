"""What operators do, apart from how it is asked for and shown: the commands call this."""
