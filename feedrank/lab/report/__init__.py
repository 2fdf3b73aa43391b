"""What the lab finds, as tables, charts and a page."""
