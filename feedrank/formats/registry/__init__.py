"""Avro and Protobuf, framed with ids from a Confluent-style schema registry. Each needs its extra."""
