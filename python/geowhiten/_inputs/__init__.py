"""What users pass: checks, limits, tables and their column types, seeds and threads."""
