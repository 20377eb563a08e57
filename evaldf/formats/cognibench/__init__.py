"""CogniBench's rubric, records and file names, as its reader and its runner both use them."""
