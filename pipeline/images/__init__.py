"""From a photo's record to its checked and stored pixels."""
