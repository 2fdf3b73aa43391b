"""`feedrank serve`: the service over HTTP."""
