"""Runs the command line as `python -m optmatch`."""

from optmatch.cli.main import main

main()
