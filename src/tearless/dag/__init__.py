"""A DAG over typed columns as plain data: its class, its edits, its distance from another."""
