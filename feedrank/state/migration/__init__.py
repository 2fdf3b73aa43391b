"""From format 1 to format 2. Nothing else in feedrank reads format 1."""
