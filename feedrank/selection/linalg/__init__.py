"""The vector arithmetic that several methods share."""
