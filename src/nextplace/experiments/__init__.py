"""Many backtests at once: the two papers' tables, and tuning."""
