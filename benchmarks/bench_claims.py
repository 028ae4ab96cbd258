"""Verdicts on claims whose truth is known by construction, and the time for a long derivation.

    python -m benchmarks.bench_claims [COUNT]

The exit status is 1 if a false claim passes, or a true one is refuted.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import mixdyn as md
from benchmarks.known_claims import known_claims
from derivations.checking.judge import Judge
from derivations.verification import TIME_LIMIT

COUNT, STEPS = 2000, 100
EXAMPLES = Path(__file__).parents[1] / "examples"


def verdicts(count):
    """The number of wrong verdicts."""
    tally, wrong, start = Counter(), 0, time.process_time()
    for _, text, is_true in known_claims(count):
        found = Judge(TIME_LIMIT).settle(md.Claim.parse(text))  # `verify` would seek the slip too
        tally["true" if is_true else "false", found.outcome.value] += 1
        if found.outcome == "refuted" if is_true else found.passed:
            wrong += 1
            print(f"WRONG: {found.outcome}: {text}")
    for (truth, verdict), number in sorted(tally.items()):
        print(f"{truth:6}{verdict:10}{number:5}")
    print(f"{count} claims in {time.process_time() - start:.0f} s, {wrong} wrong")
    return wrong


def long_derivation():
    """The time for the three examples and one more file, with 100 steps in all."""
    examples = sorted(EXAMPLES.glob("*.tex"))
    start = time.process_time()
    results = md.verify(*examples)
    print(f"the examples: {len(results)} steps in {time.process_time() - start:.0f} s")
    true = [own.text.partition(";") for own in known_claims(4 * STEPS, seed=1) if own.is_true]
    displays = [f"% given: {given}\n\\[ {claim} \\]" for claim, _, given in true]
    with tempfile.TemporaryDirectory() as folder:
        notes = Path(folder) / "notes.tex"
        notes.write_text("\n".join(displays[: STEPS - len(results)]), encoding="utf-8")
        results += md.verify(notes)
    tally = dict(Counter(result.verdict for result in results))
    print(f"{len(results)} steps in {time.process_time() - start:.0f} s: {tally}")


if __name__ == "__main__":
    long_derivation()
    sys.exit(verdicts(int(sys.argv[1]) if sys.argv[1:] else COUNT) > 0)
