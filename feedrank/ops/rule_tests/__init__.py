"""Operators' tests for their rules, written in YAML."""
