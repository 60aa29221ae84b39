import sys

from mad_mm.cli import main

sys.exit(main())
