"""How messages lie in files and in Kafka records."""
