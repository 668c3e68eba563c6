"""python -m benchmarks.main_job [lexical] [bertscore[=PREDICTIONS]] [requests] [startup] [growth]"""

import json
import random
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.timing import HARNESS, Timing, target, timed
from harness import Item, load_compounds
from harness.models.registry import HEAD, MODIFIER, common_frames
from harness.tables.writing import csv_text

PEER = (sys.executable, "-m", "benchmarks.peers")


def write_predictions(path: Path, items: Sequence[Item], seed: int, samples: int | None = None) -> Path:
    """Training paraphrases with the nouns swapped: one a reference, or `samples` a compound."""
    rng, frames = random.Random(seed), common_frames(load_compounds("nci", "train"))
    rows = [
        (item.input, frame.replace(HEAD, item.meta["head"]).replace(MODIFIER, item.meta["modifier"]))
        for item in items
        for frame in rng.sample(frames, samples or len(item.references))
    ]
    path.write_text(csv_text(("compound", "paraphrase"), rows), encoding="utf-8", newline="")
    return path


def ours(label: str, folder: Path, *arguments: str | Path) -> Timing:
    """Every call has an empty workspace. The cache is empty at first, and shared within `folder`."""
    workspace = tempfile.mkdtemp(dir=folder)
    command = (HARNESS, *arguments, "--task", "nci", "--json", "--workspace", workspace)
    return timed(label, *command, env={"HARNESS_CACHE": str(folder / "cache")})


def agree(mine: Timing, peer: Timing, tolerance: float) -> None:
    for name, value in json.loads(peer.stdout).items():
        gap = abs(json.loads(mine.stdout)["scores"][name]["value"] - value) / 100
        target(f"{name}, difference from the library", gap, at_most=tolerance)


def lexical(folder: Path) -> None:
    path = write_predictions(folder / "refs.csv", load_compounds("nci").items, 0)
    mine = ours("harness", folder, "score", "--predictions", path, "--metrics", "meteor,rouge_l")
    peer = timed("nltk and rouge-score", *PEER, "lexical", path)
    agree(mine, peer, 1e-9)
    target("METEOR and ROUGE-L, speed-up in CPU time", peer.cpu / mine.cpu, at_least=30)


def bertscore(folder: Path, predictions: str = "") -> None:
    items = load_compounds("nci").items
    first = Path(predictions) if predictions else write_predictions(folder / "first.csv", items, 1, 5)
    second = write_predictions(folder / "second.csv", items, 2, 5)
    cold = ours("harness, cold", folder, "score", "--predictions", first, "--metrics", "bertscore")
    warm = ours("harness, next model", folder, "score", "--predictions", second, "--metrics", "bertscore")
    peer = timed("bert-score", *PEER, "bertscore", first)
    agree(cold, peer, 1e-5)
    target("BERTScore, speed-up cold", peer.wall / cold.wall, at_least=1)
    target("BERTScore, speed-up for the next model", peer.wall / warm.wall, at_least=5)
    target("BERTScore, peak GB", cold.peak_mb / 1024, at_most=4)


class _Slow(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(0.2)
        message = {"role": "assistant", "content": f"thing that has part {random.random()}"}
        body = json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).encode()
        head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)


def requests(folder: Path) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        mine = ours("harness", folder, "run", "--model", "openai:m", "--base-url", url, "--metrics", "rouge_l")
        peer = timed("bare SDK loop", *PEER, "sdk", url)
        server.shutdown()
    target("550 requests, CPU time over the bare loop's", mine.cpu / peer.cpu, at_most=2)


def startup(folder: Path) -> None:
    workspace = ("--workspace", str(folder / "small"))
    small = ("--task", "nci", "--data", "starter", "--model", "baseline:frequent", "--metrics", "rouge_l")
    timed("a small run", HARNESS, "run", *small, *workspace)
    timed("python alone", sys.executable, "-c", "")
    for command, more, limit in (("--help", (), 0.3), ("list", workspace, 0.5)):
        runs = sorted(timed(f"harness {command}", HARNESS, command, *more).wall for _ in range(11))
        target(f"harness {command}, median seconds", runs[5], at_most=limit)


def growth(folder: Path) -> None:
    """The lexical work again on ten times the compounds, each copy with words of its own."""
    seconds = []
    for copies in (1, 10):
        items = [
            Item(
                f"x{copy} {item.input}",
                tuple(text.replace(item.meta["head"], f"{item.meta['head']}{copy}") for text in item.references),
                item.meta,
            )
            for copy in range(copies)
            for item in load_compounds("nci").items
        ]
        rows = [(item.input, text) for item in items for text in item.references]
        (data := folder / "data.csv").write_text(
            csv_text(("compound", "paraphrase"), rows), encoding="utf-8", newline=""
        )
        path = write_predictions(folder / "refs.csv", items, 0)
        arguments = ("--data", data, "--predictions", path, "--metrics", "meteor,rouge_l")
        seconds.append(ours(f"{copies}x", folder, "score", *arguments).cpu)
    target("CPU time at ten times the size", seconds[1] / seconds[0], at_most=10)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (startup, requests, growth, lexical, bertscore)}
    for argument in sys.argv[1:] or jobs:
        name, *more = argument.split("=", 1)
        with tempfile.TemporaryDirectory() as scratch:
            jobs[name](Path(scratch), *more)
