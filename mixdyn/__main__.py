"""`python -m mixdyn`."""

import sys

from mixdyn.cli import main

if __name__ == "__main__":
    sys.exit(main())
