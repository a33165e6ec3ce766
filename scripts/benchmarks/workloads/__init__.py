"""What `benchmark.py speed` times. Each module has `rows(setup)`, which yields its rows of the table."""
