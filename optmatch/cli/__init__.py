"""The command line. Commands import the heavy libraries themselves, to keep `--help` fast."""
