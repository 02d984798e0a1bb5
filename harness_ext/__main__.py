"""`python -m harness_ext`, which is how `accelerate launch -m` starts the command."""

import sys

from harness_ext.cli import main

if __name__ == "__main__":
    sys.exit(main())
