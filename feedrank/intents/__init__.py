"""Intents from queries: a model of which topics people click after a search. Only training needs an extra."""
