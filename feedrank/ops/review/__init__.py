"""What is suspect in rules, and what they would change, before they go live."""
