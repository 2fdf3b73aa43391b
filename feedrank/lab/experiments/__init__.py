"""What users did under each variant of a live experiment."""
