"""The stages as plain functions. Nothing here prints or knows of Prefect."""
