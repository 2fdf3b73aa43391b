"""The measures, and their intervals."""
