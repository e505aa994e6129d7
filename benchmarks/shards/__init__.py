"""A log in shards: what it costs in time and memory, and in accuracy."""
