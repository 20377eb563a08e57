"""Each system's records and scoring rules: what the readers and the runners both need."""
