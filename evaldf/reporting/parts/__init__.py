"""The topics of a benchmark's section. Each module turns results into tables and sentences."""
