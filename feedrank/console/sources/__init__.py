"""Where the rules, the items and the requests come from: Redis, files or the packaged sample."""
