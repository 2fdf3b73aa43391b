"""What is kept about each user: history, choices and sessions."""
