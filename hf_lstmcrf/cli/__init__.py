"""The command line: one thin file per command, each with `add_command`.

Heavy libraries are imported only once a command runs, so that `--help` and usage errors are instant.
"""
