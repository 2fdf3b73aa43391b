"""Recorded traffic, served again under several sets of rules."""
