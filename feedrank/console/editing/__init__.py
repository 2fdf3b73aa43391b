"""Writes YAML for the operator, and leaves the rest of the text as it was typed."""
