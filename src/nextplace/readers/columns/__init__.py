"""Stage 2: raw tables -> each column's role, and clean ids, texts and positions."""
