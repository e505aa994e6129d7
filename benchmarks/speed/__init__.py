"""The tables of docs/speed.md."""
