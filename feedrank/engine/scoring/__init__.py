"""From scores to relevance, with the vectors and topics that diversity compares."""
