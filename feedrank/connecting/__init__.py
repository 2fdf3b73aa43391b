"""What every connection's settings share. It imports nothing else of feedrank, so the client stays light."""
