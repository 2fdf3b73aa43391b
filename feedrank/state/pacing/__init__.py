"""Goals across users: the counts, prices and leases that workers share, and the price of `max_loss`."""
