"""All that a checkpoint carries as remote code. Flat, and imported only as `from .sibling import Name`."""
