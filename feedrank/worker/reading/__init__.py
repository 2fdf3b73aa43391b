"""What a record of each input topic means, and which records are urgent."""
