"""The workspace's database: tables, queries and migrations."""
