"""`python -m benchmarks.agreement` prints how far the models are from R's stored results and from published tables."""

import sys
import warnings

from tests.reference.models import CASES, FROM_R, PRECISION, PUBLISHED, differences, misprints


def main() -> int:
    warnings.simplefilter("ignore")
    failures = 0
    print("## R\n\n| Case | Compared | Largest relative difference | Limit |\n|---|---|--:|--:|")
    for case in CASES:
        gaps, limit = differences(case).values(), PRECISION.get(case, 1e-6)
        fails = not all(gap < limit for gap in gaps)
        print(f"| {case} | {', '.join(FROM_R[case])} | {max(gaps):.0e} | {limit:.0e}{' EXCEEDED' * fails} |")
        failures += fails
    print("\n## Published tables\n\n| Source | Figures | Differ in a printed digit |\n|---|--:|--:|")
    for source, (_, figures) in PUBLISHED.items():
        wrong = misprints(source)
        print(f"| {source} | {sum(len(text.split()) for text in figures.values())} | {len(wrong)} |")
        failures += len(wrong)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
