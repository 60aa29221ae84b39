#!/usr/bin/env python
"""The same as `mad-mm train`."""

import sys

from mad_mm.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
