"""Stage 3: the times as written -> instants in UTC, with the offset of each row's local clock."""
