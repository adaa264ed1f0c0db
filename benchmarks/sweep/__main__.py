import sys

from benchmarks.sweep.run import main

if __name__ == "__main__":
    sys.exit(main())
