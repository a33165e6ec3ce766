"""The parts of benchmark.py: a module for each kind of work, and one for each peer."""
