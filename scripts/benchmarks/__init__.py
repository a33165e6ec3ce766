"""The subcommands of benchmark.py, their timing code, and the other libraries (the peers) to compare with."""
