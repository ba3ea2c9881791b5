"""One module for each group of commands, which it lists in COMMANDS."""
