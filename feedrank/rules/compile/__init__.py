"""From checked rules to the arrays that the engine runs."""
