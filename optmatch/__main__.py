"""Runs the command line as `python -m optmatch`."""

from optmatch.cli.main import main

if __name__ == "__main__":
    main()
