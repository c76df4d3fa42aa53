"""`python -m benchmarks.calibration [MODULE...] [--effort E]` prints each simulation as a table."""

import argparse
import importlib
import pkgutil
import sys
import warnings

from benchmarks import calibration


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*")
    parser.add_argument("--effort", type=float, default=1.0, help="a multiple of the usual replicates")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    everything = [module.name for module in pkgutil.iter_modules(calibration.__path__) if module.name[0] != "_"]
    failures = 0
    for name in arguments.modules or everything:
        print(f"\n## {name}\n\n| Method | Setting | Nominal | Error rate | 95% interval | Trials | Limit |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for rate in importlib.import_module(f"{calibration.__name__}.{name}").rates(arguments.effort):
            low, high = rate.interval
            digits = 1 if rate.nominal >= 0.01 else 2
            limit = "" if rate.limit is None else f"{rate.limit:.{digits}%}{' EXCEEDED' * rate.fails}"
            print(
                f"| {rate.method} | {rate.setting} | {rate.nominal:.1%} | {rate.errors / rate.trials:.{digits}%} "
                f"| {low:.{digits}%}–{high:.{digits}%} | {rate.trials:,} | {limit} |",
                flush=True,
            )
            failures += rate.fails
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
