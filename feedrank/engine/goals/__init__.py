"""What `pace` does to one request: lifts for the groups that are owed, and caps for those that are spent."""
