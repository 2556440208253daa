import sys

from pinproof.cli import main

sys.exit(main())
