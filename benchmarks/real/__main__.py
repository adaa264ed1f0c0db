import sys

from benchmarks.real.searches import SEARCHES
from benchmarks.speed.run import main

if __name__ == "__main__":
    sys.exit(main("real", SEARCHES))
