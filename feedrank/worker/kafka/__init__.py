"""All that touches a Kafka client."""
