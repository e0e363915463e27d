"""Frames a second for this project and its peers on the same work, interleaved. Run it on an idle machine.

Each peer is first tried briefly with each of its simulators and thread counts, and keeps its fastest.
"""

import argparse
import contextlib
import importlib
import multiprocessing
import resource
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from works import EXTRA_WORKS, OURS, WORKS, Work

Setting = tuple[str, int]
PRELOADED = ["torch", "ours"]
TUNING_FRAMES = 16_384


def settings_of(peer: str, work: Work) -> list[Setting]:
    simulators = {
        "sb3": {"ShadowGrid": ["serial"], "Slow-v0": ["serial", "processes"]}.get(work.task, ["envpool", "serial"]),
        "rsl_rl": ["eager"],
        "torchrl": ["serial"],
    }
    return [(simulator, threads) for simulator in simulators[peer] for threads in (1, 2)]


def contest(name: str, work: Work, setting: Setting | None) -> tuple[dict[str, float], float]:
    with contextlib.redirect_stdout(sys.stderr if setting is None else None):
        if setting is None:
            speeds = importlib.import_module("ours").measure(name, work)
        else:
            importlib.import_module("torch").set_num_threads(setting[1])
            speeds = {name: importlib.import_module(f"peer_{name}").measure(work, setting[0])}
    return speeds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_new_process(name: str, work: Work, setting: Setting | None) -> tuple[dict[str, float], float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(contest, name, work, setting).result()


def fastest_setting(peer: str, work: Work) -> Setting:
    def speed(setting: Setting, on: Work) -> float:
        return in_new_process(peer, on, setting)[0][peer]

    brief = replace(work, rollouts=max(min(TUNING_FRAMES * work.rollouts // work.frames, work.rollouts // 4), 1))
    best = max(settings_of(peer, work), key=lambda setting: speed(setting, brief))
    if peer != "rsl_rl":
        return best
    # It alone has a setting for torch.compile, which needs a whole run to pay for itself.
    return max([best, ("compiled", best[1])], key=lambda setting: speed(setting, work))


def main() -> None:
    known = WORKS | EXTRA_WORKS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"any of {', '.join(known)}")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    multiprocessing.set_forkserver_preload(PRELOADED)
    print("| Work | Contestant | Setting | Frames/s | Range | Ours ÷ it | Peak MB |\n|---|---|---|---|---|---|---|")
    for title in arguments.works or WORKS:
        work = known[title]
        chosen = {name: None if name.startswith(OURS) else fastest_setting(name, work) for name in work.contestants}
        speeds: dict[str, list[float]] = {}
        memory = {}
        for _ in range(arguments.repeats):
            for name, setting in chosen.items():
                measured, memory[name] = in_new_process(name, work, setting)
                for label, speed in measured.items():
                    speeds.setdefault(label, []).append(speed)
        for name, values in speeds.items():
            ratio = statistics.median(ours / theirs for ours, theirs in zip(speeds[OURS], values, strict=True))
            setting = "{}, {} torch threads".format(*chosen[name]) if chosen.get(name) else ""
            cells = [f"{statistics.median(values):,.0f}", f"{min(values):,.0f} to {max(values):,.0f}", f"{ratio:.2f}"]
            print(
                "|",
                " | ".join([title, name, setting, *cells, f"{memory[name]:.0f}" if name in memory else ""]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
