"""The models, in portable torch. A checkpoint carries these files as remote code.

transformers copies them into one flat folder, so they import each other only as `from .sibling import Name`, and
import nothing else of the package.
"""
