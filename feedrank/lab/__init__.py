"""Measures what rules do to recorded traffic."""
