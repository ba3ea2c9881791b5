"""Building, reading and verifying releases."""
