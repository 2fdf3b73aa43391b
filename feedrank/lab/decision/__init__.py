"""From measures to a decision: what changes, whether the data can show it, and the verdict."""
