"""The files that annotation reads and writes: our tables, and ImageCLEF's own."""
