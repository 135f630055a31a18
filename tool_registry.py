"""Inspect and run the library: the same as `outgrow tools`."""

import sys

if __name__ == "__main__":
    # Tools may be allowed to write in this folder, so nothing is imported from it.
    sys.path[0] += "/src"
    from outgrow.cli import main

    main(["tools", *sys.argv[1:]])
