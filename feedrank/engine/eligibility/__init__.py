"""Which candidates may be served, and which conditions each one matches."""
