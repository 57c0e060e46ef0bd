"""python -m property_tests.stress [--models N] [--seed S] [--only ode|powers|compare|sensors]"""

import argparse
import random
import sys
import time
import traceback
from collections import Counter

from property_tests.stress.cases import CASES


def main():
    parser = argparse.ArgumentParser(description=sys.modules[__package__].__doc__)
    parser.add_argument("--models", type=int, default=300, help="cases of each command")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--only", choices=CASES)
    arguments, faults = parser.parse_args(), 0
    for name in [arguments.only] if arguments.only else CASES:
        outcomes, start, slowest = Counter(), time.process_time(), (0, 0)
        for seed in range(arguments.seed, arguments.seed + arguments.models):
            before = time.process_time()
            try:
                outcomes.update(CASES[name](random.Random(seed)))
            except Exception:
                faults += 1
                print(f"FAULT: --only {name} --seed {seed} --models 1\n{traceback.format_exc(limit=-2)}", flush=True)
            slowest = max(slowest, (time.process_time() - before, seed))
        spent = time.process_time() - start
        print(f"{name}: {arguments.models} cases in {spent:.0f} s, of which case {slowest[1]} took {slowest[0]:.1f} s")
        print("".join(f"  {outcome}: {count}\n" for outcome, count in outcomes.most_common()), end="", flush=True)
    print(f"{faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
