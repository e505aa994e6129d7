"""Stage 4: rows that have only a position -> visits to places, with each visit told once."""
