"""All rules as counters, and the search for a slate that meets them."""
