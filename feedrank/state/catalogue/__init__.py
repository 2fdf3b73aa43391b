"""The items in the store, and a worker's copy of them."""
