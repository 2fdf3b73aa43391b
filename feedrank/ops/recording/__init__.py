"""Saving live traffic as files that can be replayed."""
