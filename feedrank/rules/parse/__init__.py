"""From YAML text or a mapping to plain data that knows its line numbers."""
