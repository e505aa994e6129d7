"""Stage 1: files, archives and tables in memory -> raw tables, whose cells are not yet interpreted."""
