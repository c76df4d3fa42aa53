"""The command line: argument parsing and printing, nothing else."""

from lrstats.cli.app import main

__all__ = ["main"]
