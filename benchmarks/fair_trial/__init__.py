"""The long runs behind docs/papers.md and docs/results.md."""
