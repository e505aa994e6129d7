"""Small tools for all the rest: arrays, compiling, jobs, progress, tables and writing."""
