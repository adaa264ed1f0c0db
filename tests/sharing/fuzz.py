"""The differential test for as long as you like: ``make fuzz``."""

import argparse
import os
import random
import sys
import time
from collections import Counter
from itertools import count

from tests.sharing.cases import rules_of
from tests.sharing.differential import RULES, compare, mode_of
from tests.sharing.families import ESTIMATORS

# The cases that need many repeats are slow, so only some seeds have one.
_SEEDS_FOR_EACH_UNSEEDED_CASE = 8


def _cases(names, seed):
    for name in names:
        for mode in sorted({"exact", *map(mode_of, rules_of(ESTIMATORS[name][0]))}):
            if mode != "unseeded" or seed % _SEEDS_FOR_EACH_UNSEEDED_CASE == 0:
                yield name, seed, mode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="0 runs a single seed")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="the first seed")
    parser.add_argument("--estimator", nargs="+", choices=ESTIMATORS, default=ESTIMATORS, metavar="NAME")
    arguments = parser.parse_args()
    with open(os.devnull, "w") as nowhere:  # Verbose solvers print from C.
        os.dup2(nowhere.fileno(), sys.stdout.fileno())

    print(f"Seeds from {arguments.seed}, for {arguments.minutes:g} minutes.", file=sys.stderr)
    end = time.monotonic() + 60 * arguments.minutes
    cases, failures = 0, 0
    uses = Counter({rule.name: 0 for _, rules in RULES for rule in rules})
    for seed in count(arguments.seed):
        for case in _cases(arguments.estimator, seed):
            cases += 1
            try:
                uses.update(compare(*case))
            except AssertionError as error:
                failures += 1
                print(f"\nFAILED {error}", file=sys.stderr)
        if time.monotonic() > end:
            break
    print(f"\n{cases:,} cases, {failures:,} failed. Cases in which each rule was used:", file=sys.stderr)
    for rule, number in sorted(uses.items()):
        print(f"{number:8,}  {rule}", file=sys.stderr)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
