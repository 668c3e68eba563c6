"""The server's CPU time for one vote, in a study with 100,000 stored votes and in one with 440. It needs Linux."""

import json
import os
import subprocess
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from benchmarks.timing import HARNESS, target
from harness.store.studies import Study, Unit, Vote
from harness.store.votes import Ballots, Participant, Participants
from harness.store.workspace import Workspace

QUOTA, PEOPLE = 50, 12


def fill(folder: str, votes: int) -> None:
    """Made-up votes from participants who have finished, in a study that needs 2,000 items' votes more."""
    units = [Unit(f"compound {at}", f"a paraphrase with the number {at}") for at in range(votes // 3 + 2000)]
    with Workspace(folder, create=True) as store, store.db.transaction():
        study = Ballots(store).add_study(Study("judge", "Is it acceptable?", "Guidelines. " * 70, 3, 0, units))
        given = [(units[at % (votes // 3 + 1)].id, f"prolific:{at // QUOTA}") for at in range(votes)]
        Ballots(store).add(study, [Vote(unit, name, "yes", "prolific") for unit, name in given])
        for start in range(0, votes, QUOTA):
            own = tuple(unit for unit, _ in given[start : start + QUOTA])
            Participants(store.db, study.id).save(Participant(given[start][1], "finished", "prolific", units=own))


def cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def take_part(link: str, query: str) -> None:
    """Join, if this is a crowd's link, and give a quota of votes."""
    opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())

    def send(**body: str) -> Any:
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"{link}/state{query}", data, {"Content-Type": "application/json"})
        return json.load(opener.open(request))

    opener.open(link + query).close()
    state = send(action="agree") if query else send()
    for _ in range(QUOTA):
        state = send(action="vote", unit=state["unit"]["id"], answer="yes")


def milliseconds_per_vote(votes: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        fill(folder, votes)
        crowd = f"--crowd prolific --completion-url http://127.0.0.1/done --quota {QUOTA} --practice none"
        command = [HARNESS, "annotate", "serve", "--workspace", folder, "--port", "0", "--annotators", str(PEOPLE)]
        with subprocess.Popen([*command, *crowd.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                assert server.stdout
                links: list[str] = []
                while len(links) <= PEOPLE and (line := server.stdout.readline().decode()):
                    links += [word.partition("?")[0] for word in line.split() if word.startswith("http")]
                visits = {
                    "own link": [(link, "") for link in links[:-1]],
                    "crowd": [(links[-1], f"?PROLIFIC_PID=new{at}") for at in range(PEOPLE)],
                }
                urllib.request.urlopen(links[0]).close()
                costs = {}
                for way, people in visits.items():
                    before = cpu_seconds(server.pid)
                    for link, query in people:
                        take_part(link, query)
                    costs[way] = 1000 * (cpu_seconds(server.pid) - before) / (PEOPLE * QUOTA)
                return costs
            finally:
                server.terminate()


def main() -> None:
    small, large = milliseconds_per_vote(440), milliseconds_per_vote(100_000)
    for way in large:
        target(f"{way}: ms of CPU a vote at 100,000 stored votes", large[way], at_most=10)
        target(f"{way}: against the {small[way]:.2f} ms at 440", large[way] / small[way], at_most=2)


if __name__ == "__main__":
    main()
