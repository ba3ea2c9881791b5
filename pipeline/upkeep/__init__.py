"""Looking after a workspace: checks, backups, disk space, rechecks and takedowns."""
