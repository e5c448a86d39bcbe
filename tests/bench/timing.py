import statistics
import sys
import time


def seconds(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


def compared(name, ours, against):
    ours, against = statistics.median(ours), statistics.median(against)
    print(f"{name}: {ours:.2f} against {against:.2f}", file=sys.stderr)
    return {"ratio": round(ours / against, 2), "ours": round(ours, 2), "against": round(against, 2)}


def side_by_side(name, ours, against, runs, measure=seconds):
    """In turns, after one of each to warm up, so that a busy moment hits both."""
    samples = [(measure(ours), measure(against)) for _ in range(runs + 1)][1:]
    return compared(name, *zip(*samples, strict=True))
