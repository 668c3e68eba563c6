from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.cli import common
from harness.cli.annotate.shared import Quota, StudyName, names, opened
from harness.cli.common import Output, table
from harness.core.errors import InputError

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def command(
    study: StudyName = None,
    annotators: Annotated[
        str,
        typer.Option(
            metavar="A,B|N",
            help="The people who get a link. Give their names with commas between them, or a number of guests. By "
            "default, there are as many guests as an item needs votes.",
        ),
    ] = "",
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help="The address to listen on. With the default, 127.0.0.1, only this computer can open the page. Give "
            "0.0.0.0 to open it to your network.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, help="The port to listen on. The default is 8765, and 0 picks any free port."
        ),
    ] = 8765,
    public_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The address at which people reach the page, if you have put an HTTPS proxy in front of it. The "
            "printed links use this address.",
        ),
    ] = None,
    crowd: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Serve the study to a paid crowd through one shared link. The only platform is prolific.",
        ),
    ] = None,
    completion_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="The address to which a participant from the crowd is sent after the last item."
        ),
    ] = None,
    quota: Quota = None,
    participants: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="The largest number of participants to let in from the crowd. The default is twice the number that "
            "the study needs.",
        ),
    ] = None,
    idle_minutes: Annotated[
        float | None,
        typer.Option(
            metavar="M",
            help="After this many minutes without an answer, a participant's open items are given to others. The "
            "default is 5.",
        ),
    ] = None,
    consent: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A text file with the consent form that the crowd must accept. The default is a built-in, "
            "model-written draft.",
        ),
    ] = None,
    practice: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|none",
            help="A table of your own practice items for the crowd, or none for no practice. By default, built-in "
            "items are used.",
        ),
    ] = None,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Serve a web page on which people answer a study.

    The command prints a private link for each annotator, or one link for a paid crowd. It runs until you press Ctrl-C.
    Each vote is stored as soon as it is given.

    Example:
      harness annotate serve pilot --annotators ann,bob,cy
    """
    from harness.people import prolific, server
    from harness.people.assigning import NamedDesk, OpenUnits
    from harness.people.crowd import CrowdDesk
    from harness.people.links import Links
    from harness.people.prolific import effort

    crowd_flags = (completion_url, quota, participants, idle_minutes, consent, practice)
    if crowd is None and any(flag is not None for flag in crowd_flags):
        raise InputError("these settings are for a crowd: add --crowd prolific")
    if crowd is not None and crowd.lower() != prolific.CROWD:
        raise InputError(f"--crowd {crowd}: the only one is {prolific.CROWD}")
    if idle_minutes is not None and not idle_minutes > 0:
        raise InputError(f"--idle-minutes {idle_minutes:g}: give more than 0")
    if public_url:
        prolific.require_web_address("--public-url", public_url)

    with ExitStack() as stack:
        store, ballots, found = stack.enter_context(opened(workspace, study))
        terms = replace(
            found.terms, quota=quota or found.terms.quota, idle_minutes=idle_minutes or found.terms.idle_minutes
        )
        priced, wanted = effort(found), replace(found, terms=terms)
        plan = prolific.recruitment(wanted, completion_url, participants, consent, practice) if crowd else None
        if plan:
            stack.enter_context(
                store.working_on(f"crowd-{found.id}", f"{found.name} is already being served to a crowd")
            )
        listener = stack.enter_context(server.listen(host, port))
        found = ballots.set_terms(found, **asdict(terms))
        links, ledger = Links(store, found), OpenUnits(ballots, found)
        tokens = links.invite(names(annotators) if annotators or plan else links.usual_names(ledger.own_units))
        app = server.make_app(links, NamedDesk(ledger), CrowdDesk(ledger, plan) if plan else None)
        warnings = list(plan.warnings) if plan else []
        if not plan and links.participants.places_taken():
            warnings.append("a crowd has joined this study, and its link works only with --crowd")
        serving = stack.pop_all()

    base = (public_url or _address(host, listener.getsockname()[1])).rstrip("/")
    if host not in _LOOPBACK and not base.startswith("https:"):
        warnings.append("the page is served as plain HTTP. Outside a network that you trust, put HTTPS in front of it")
    own = {name: f"{base}/a/{token}" for name, token in tokens.items()}
    data: dict[str, Any] = {"study": found.id, "links": own, "warnings": warnings}
    parts = [table(list(own.items())), "Give each person their own link."] if own else []
    if plan:
        data |= {"link": f"{base}/s/{links.crowd_token}?{prolific.QUERY}", "quota": plan.quota}
        data |= {"participants": plan.participants}
        advice = f"Give this link to Prolific as the study's URL. Up to {plan.participants:,} participants get "
        needs = effort(found)
        data["estimate"] = asdict(needs)
        pay = (
            f"That is about {needs.minutes} minutes, which pays {needs.reward:,.2f} at {needs.hourly_pay:,.2f} an hour."
        )
        parts += [data["link"], f"{advice}{plan.quota:,} items each. {pay}"]
        if needs.reward > priced.reward:
            warnings.append(
                f"the study was priced at {priced.reward:,.2f} for {priced.quota:,} items. "
                f"Raise the reward on Prolific to {needs.reward:,.2f} for the new quota"
            )
        if host in _LOOPBACK and not public_url:
            warnings.append("only this machine can open the link. docs/prolific.md shows how to put HTTPS in front")

    def serve() -> None:
        with serving, suppress(KeyboardInterrupt):
            server.serve(app, listener)

    return Output(data, "\n\n".join(parts) + " Ctrl-C stops; every vote is already stored.", then=serve)


def _address(host: str, port: int) -> str:
    import socket

    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}"


def revoke(
    annotator: Annotated[
        str, typer.Option(metavar="NAME", help="The annotator's name, or the id of a participant from a crowd.")
    ],
    study: StudyName = None,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Make an annotator's private link stop working.

    For a participant from a crowd, this instead lets them go on in another browser. In both cases, the person's votes
    stay.

    Example:
      harness annotate revoke pilot --annotator bob
    """
    from harness.people.links import Links

    with opened(workspace, study) as (store, _, found):
        holder = Links(store, found).revoke(annotator)
    if holder.crowd:
        text = f"The next browser that opens the study as {holder.crowd_id} takes over their work."
    else:
        text = f"The link of {holder.annotator} no longer works. Naming them in `serve --annotators` makes a new one."
    return Output({"study": found.id, "revoked": holder.annotator}, text)
