import feedrank.dsi  # noqa: F401 (transformers loads only after it)
