from contextlib import suppress
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.annotate.shared import StudyName, names, opened
from harness.cli.common import Output
from harness.cli.terminal import table


def command(
    study: StudyName = None,
    annotators: Annotated[
        str, typer.Option(metavar="A,B|N", help="Names, or a number. [default: as many as votes an item]")
    ] = "",
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="0.0.0.0 opens it to your network.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8765,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Serve the built-in page, with a private link for each annotator."""
    import socket

    from harness.judgement import server
    from harness.judgement.desk import Desk

    with opened(workspace, study) as (store, ballots, found):
        standing = ballots.standing(found.id).values()
        earlier = [vote.annotator for vote in standing if vote.source == "page"]  # their links go on working
        people = names(annotators) if annotators else sorted(set(earlier) | set(names(str(found.votes))))
        tokens = server.tokens(store, found.id, people)
    listener = server.listen(host, port)
    address = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    links = {name: f"http://{address}:{listener.getsockname()[1]}/a/{token}" for name, token in tokens.items()}
    exposed = [] if host in ("127.0.0.1", "::1", "localhost") else ["plain HTTP: beyond a trusted network, add HTTPS"]

    def serve() -> None:
        with opened(workspace, found.id) as (_, ballots, _), suppress(KeyboardInterrupt):
            server.serve(server.make_app(Desk(ballots, found), tokens), listener)

    text = (
        f"{table(list(links.items()))}\n\nGive each person their own link. Ctrl-C stops; every vote is already stored."
    )
    return Output({"study": found.id, "links": links, "warnings": exposed}, text, then=serve)
