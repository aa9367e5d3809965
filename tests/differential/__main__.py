"""Compares rayflow with real Airflow.

python -m tests.differential compare          # against the recordings; needs no Airflow
python -m tests.differential record           # run new or changed cases on Airflow
python -m tests.differential reorder          # run those that disagree again, in rayflow's order
python -m tests.differential race             # run those that still disagree with other timings
python -m tests.differential record-examples  # the Airflows' own example DAGs; record-idioms is alike
python -m tests.differential examples         # against the recordings, with the slow ones
python -m tests.differential download         # the wheels that those install; then they need no network
python -m tests.differential live             # those that need a whole system; record-live is for Airflow
python -m tests.differential file DAG.py      # one file of your own, with one DAG, on both
"""

import argparse
import contextlib
import itertools
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.differential import comparison, examples, idioms, live, ours, packages, peer, recordings

_MOST_PROCESSES = 8
_TIMINGS_A_PROCESS = 5


def record(major, files):
    recorded = recordings.read(major)
    with peer.airflow(major) as observe:
        for name, file in files.items():
            source = recordings.fingerprint(file.read_text())
            if recorded.get(name, {}).get("source") == source:
                continue
            outcome = observe(file)
            if "error" in outcome:
                print(f"Airflow {major} cannot run {name}: {outcome['error']}", flush=True)
                continue
            if name.startswith("seed_"):
                outcome["rendered"] = {}  # They have no templates.
            recorded[name] = {"source": source, "outcome": outcome}
            recordings.write(major, recorded)
    return True


def reorder(major, files):
    recorded = recordings.read(major)
    with peer.airflow(major) as observe:
        for name, file in files.items():
            if (
                name in recorded
                and comparison.judge(file, major, recorded[name]).rule not in comparison.EXACT
            ):
                outcome = observe(file, order=ours.observe(file, major)[2])
                assert "error" not in outcome, outcome["error"]
                recorded[name]["reordered"] = outcome | {"rendered": recorded[name]["outcome"]["rendered"]}
                recordings.write(major, recorded)
    return True


def race(major, files):
    """Look for a timing under which Airflow ends as rayflow does. Each process has its own order of sets."""
    recorded = recordings.read(major)
    rules = {name: comparison.judge(file, major, recorded[name]).rule for name, file in files.items()}
    left = {name: ours.observe(files[name], major)[1] for name, rule in rules.items() if not rule}
    for process in range(_MOST_PROCESSES):
        with peer.airflow(major) if left else contextlib.nullcontext() as observe:
            for name, timing in itertools.product(list(left), range(_TIMINGS_A_PROCESS)):
                if name not in left:
                    continue
                # A process can run each DAG id once.
                twin = files[name].with_stem(f"{name}_{timing}")
                twin.write_text(files[name].read_text().replace(f'"{name}"', f'"{twin.stem}"'))
                outcome = observe(twin, timing=process * _TIMINGS_A_PROCESS + timing) | {"rendered": {}}
                if not comparison.differences(outcome, left[name]):
                    recorded[name]["raced"] = outcome
                    recordings.write(major, recorded)
                    del left[name]
    print(f"Airflow {major}: unexplained: {', '.join(left) or 'none'}")
    return not left


def compare(major, files):
    recorded, counts = recordings.read(major), Counter()
    for name, file in files.items():
        if name not in recorded:
            counts["not recorded"] += 1
            continue
        verdict = comparison.judge(file, major, recorded[name])
        counts["DIFFER" if verdict.differences else verdict.rule] += 1
        if verdict.differences:
            print(f"Airflow {major}, {name}:", *verdict.differences, sep="\n  ")
    print(f"Airflow {major}: {dict(counts)}")
    return not counts["DIFFER"] and not counts["not recorded"]


def compare_file(major, file):
    with peer.airflow(major) as observe:
        theirs = observe(file)
    found = (
        [theirs["error"]]
        if "error" in theirs
        else comparison.differences(theirs, ours.observe(file, major)[1])
    )
    print(f"Airflow {major}:", *(found or ["the same"]), sep="\n  ")
    return not found


def compare_examples(major, names):
    passed = True
    for name, recorded in recordings.read(major, "examples").items():
        if Path(name).stem in names or not (names or name in examples.REFUSED):
            found = examples.differences(major, name, recorded, slow=True)
            print(f"Airflow {major}, {name}:", *(found or ["the same"]), sep="\n  ", flush=True)
            passed &= not found
    return passed


def compare_live(major):
    found = live.differences(major)
    for dag_id, lines in found.items():
        print(f"Airflow {major}, {dag_id}:", *(lines or ["the same"]), sep="\n  ")
    return not any(found.values())


def main():
    actions = {"compare": compare, "record": record, "reorder": reorder, "race": race}
    others = ["file", "examples", "download", "live", "record-examples", "record-idioms", "record-live"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=[*actions, *others])
    parser.add_argument("names", nargs="*", help="cases, such as seed_7; for `file`, DAG files")
    parser.add_argument("--airflow", choices=["2", "3"])
    parser.add_argument("--seeds", type=int, default=recordings.SEEDS)
    arguments = parser.parse_intermixed_args()
    if arguments.action in ("download", "examples", "record-examples"):
        packages.download()
    if arguments.action == "download":
        return 0
    passed = True
    for major in arguments.airflow or "23":
        if arguments.action == "file":
            for name in arguments.names:
                passed &= compare_file(major, Path(name).absolute())
            continue
        if arguments.action == "examples":
            passed &= compare_examples(major, arguments.names)
            continue
        if arguments.action == "live":
            passed &= compare_live(major)
            continue
        if arguments.action in ("record-examples", "record-live"):
            (live if arguments.action == "record-live" else examples).record(major)
            continue
        with tempfile.TemporaryDirectory() as folder:
            if arguments.action == "record-idioms":
                idioms.record(major, folder)
                continue
            files = {}
            for name, source in recordings.sources(major, arguments.seeds).items():
                if name in arguments.names or not arguments.names:
                    files[name] = Path(folder, f"{name}.py")
                    files[name].write_text(source)
            passed &= actions[arguments.action](major, files)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
