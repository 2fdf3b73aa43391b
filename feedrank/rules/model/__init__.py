"""The rules language as pydantic models: what may be typed, and what it means."""
