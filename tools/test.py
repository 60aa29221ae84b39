#!/usr/bin/env python
"""The same as `mad-mm test`."""

import sys

from mad_mm.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
