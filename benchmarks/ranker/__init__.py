"""The tables of docs/ranker.md, and the pretrained scorer."""
