"""Publishing rules, and keeping workers on the current ones."""
