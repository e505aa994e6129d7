"""Fitting a log that no process can hold: it is read in pieces, and split by where its people live."""

from nextplace.sharding.fitting import fit_folder, fit_shards

__all__ = ["fit_folder", "fit_shards"]
