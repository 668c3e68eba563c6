"""The methods' account of the metrics, the model judges, the statistics and the studies."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from harness.analysis.groups import grouped, has_one_seed
from harness.analysis.ranking import Board, ScoreColumn
from harness.core.plugins import cluster_key
from harness.core.records import HUMAN, JUDGE
from harness.core.run_settings import is_baseline_model
from harness.core.runs import Run
from harness.core.signatures import Signature
from harness.core.stats import ALPHA
from harness.judges.local_judge import judge_note
from harness.metrics.registry import about_score
from harness.models.names import LOCAL, PROVIDERS
from harness.people.agreement import fleiss_kappa, krippendorff_alpha
from harness.people.annotators import CROWD, PAGE
from harness.people.tally import FEWEST_LABELLED, Tally
from harness.report.methods.prose import Draft, listed, so_many, works, works_of_bibtex
from harness.report.methods.sources import task_name
from harness.report.methods.systems import as_served
from harness.store.studies import Study
from harness.store.votes import Ballots, Count
from harness.store.workspace import Workspace


def _columns(board: Board) -> list[ScoreColumn]:
    return [board.columns[key] for key in board.main_scores]


def _metrics(board: Board) -> list[ScoreColumn]:
    return [column for column in _columns(board) if column.name not in (HUMAN, JUDGE)]


def metric_sentences(boards: Sequence[Board], draft: Draft) -> Iterator[str]:
    """Tasks that have the same metrics share a sentence."""
    for own, on in grouped(boards, lambda board: listed(_metric(board, c, draft) for c in _metrics(board))).items():
        if own:
            where = "We" if len(on) == len(boards) else f"On {listed(task_name(board, draft) for board in on)}, we"
            yield f"{where} report {own}."

    metrics = {column.score.signature: (board, column) for board in boards for column in _metrics(board)}.values()
    # For right and wrong answers, it goes without saying that any reference will do.
    graded = [(board, column) for board, column in metrics if column.name not in ("accuracy", "exact_match")]
    if best := [_heading(board, column, draft) for board, column in graded if column.score.signed.get("agg") == "best"]:
        yield (
            f"For {listed(best)}, each output takes its best score over the references, and these scores are "
            "averaged within each item and then over items."
        )
    for board, column in metrics:
        name, score, heading = column.name, column.score, _heading(board, column, draft)
        about, task = about_score(name, score), task_name(board, draft)
        yield from (_filled(text, column, draft) for part, text in about.sentences.items() if part in score.signed)
        if any(row.scores[name].counts.get("unanswered") for row in board.all_rows if name in row.scores):
            yield f"For {heading}, an output without a readable answer counted as the worst answer."
        is_new = score.about and about.explanation  # The reader cannot know a plugin's score.
        if is_new or (name == board.lead and name in board.about.scores):
            yield f"On {task}, the score {heading} is defined as follows: {draft.name(column.explanation)}"


def _heading(board: Board, column: ScoreColumn, draft: Draft) -> str:
    """A task's own headings may be whole phrases, so they stand in quotation marks."""
    heading = draft.name(column.heading)
    return f"“{heading}”" if column.name in board.about.scores else heading


def _metric(board: Board, column: ScoreColumn, draft: Draft) -> str:
    if (about := about_score(column.name, column.score)).in_methods:
        return _filled(about.in_methods, column, draft)
    direction = " (where lower is better)" if column.score.lower_is_better else ""
    return _heading(board, column, draft) + draft.cite_source([about.citation]) + direction


def _filled(text: str, column: ScoreColumn, draft: Draft) -> str:
    """A scorer's own words, in which [@KEY] cites a work and {0} is a model. A co-author may have written them."""
    known = works() | works_of_bibtex(about_score(column.name, column.score).citation)
    fillings = {f"[@{key}]": draft.cite_works([work]) for key, work in known.items()}
    for at, model in enumerate(column.score.signed.models):
        fillings[f"{{{at}}}"] = "a local model" if model == "folder" else draft.name(model) + draft.cite_model(model)
    return re.sub(r"\[@[^\]]+\]|\{\d\}", lambda found: fillings.get(found[0], found[0]), draft.name(text))


def judge_words(store: Workspace, signature: str, draft: Draft) -> str:
    """A judge or a panel, without providers and folders. The signature cannot tell a folder from a hub's name."""
    name = Signature.parse(signature).judge
    members = [_one_judge(member, draft) for member in name.removeprefix("panel of ").split(" + ")]
    if name.startswith("panel of "):
        return f"a panel of {listed(members)}"
    served = Ballots(store).served_models(signature) if name.partition(":")[0] in PROVIDERS else []
    return members[0] + as_served(served, draft)


def _one_judge(name: str, draft: Draft) -> str:
    if local := re.fullmatch(r"local \((.+)\)", name):
        return f"the harness's local judge, which uses {draft.name(local[1])}{draft.cite_model(local[1])}"
    provider, _, model = name.partition(":")
    if provider == LOCAL:
        return draft.name(model.rstrip("/").rpartition("/")[2])
    return draft.name(model if provider in PROVIDERS else name)


def judge_sentences(store: Workspace, boards: Sequence[Board], draft: Draft) -> Iterator[str]:
    rows = [row for board in boards for row in board.all_rows]
    signatures = [column.score.signature for board in boards for column in _columns(board) if column.name == JUDGE]
    for signature in dict.fromkeys(signatures):
        judged = [row.run for row in rows if signature in row.scored.scores.get(JUDGE, ())]
        baselines = [run.model for run in judged if is_baseline_model(run)]
        counts = {"run": len(judged) - len(baselines), "baseline": len(set(baselines))}
        whose, signed = listed(so_many(n, noun) for noun, n in counts.items() if n), Signature.parse(signature)
        yield (
            f"The outputs of {whose} were judged for acceptability by {judge_words(store, signature, draft)}, and "
            f"unclear verdicts {'counted as no' if signed.counts_unclear_as_no else 'were left out'}."
        )
        if "majority" in signed:
            yield "The panel's majority decided, with a tie as half."
        if judge_note(signature):
            yield "The local judge is a screen, and no stand-in for people."
    if signatures:
        yield "These verdicts are model-labelled, and are not human judgements."


def statistics_sentences(boards: Sequence[Board], draft: Draft, *, has_effects: bool) -> Iterator[str]:
    systems = [row for board in boards for row in board.rows + board.unranked if row.scores]
    if any(len(score.per_item) > 1 for row in systems for score in row.scores.values()):
        yield (
            f"Scores have 95% Wilson intervals{draft.cite('wilson1927')}, at the effective sample size that follows "
            "from the jackknife variance over items."
        )
    for board in boards:
        by_compound = any(column.score.clusters for column in board.columns.values())
        if board.columns and (key := cluster_key(board.all_rows[-1].run) or ("compound" if by_compound else None)):
            yield f"On {task_name(board, draft)}, items with the same {draft.name(key)} count as one cluster."
    if any(row.seeds for row in systems):
        yield (
            "Runs that differ only in their seed form one system, whose score is their mean. Its intervals and tests "
            "add the variance between seeds that the items do not explain, with a conservative form of "
            f"Satterthwaite's degrees of freedom{draft.cite('satterthwaite1946')}."
        )
    if any(has_one_seed(row.run, row.scores.values()) for row in systems):
        yield "Where a system was run with one seed, its results hold for that seed."
    ranked = [board for board in boards if sum(row.rank is not None for row in board.rows) > 1]
    kinds = {HUMAN: "the share of outputs that the annotators accepted", JUDGE: "the model judge's score"}
    columns = [(board, board.columns[board.lead]) for board in ranked if board.lead]
    if leads := [kinds.get(column.name) or _heading(board, column, draft) for board, column in columns]:
        by = listed(leads, "or") + (", depending on the task and the data" if len(set(leads)) > 1 else "")
        yield f"Systems are ranked by {by}."
    tukey, holm = f"Tukey's correction{draft.cite('tukey1949')}", f"Holm's correction{draft.cite('holm1979')}"
    tests = []
    if any(row.against_best for row in systems):
        tests.append(f"each system's leading score against the best one's, with {tukey}")
    if any(row.against_baseline for row in systems):
        tests.append(f"each main score against the baseline's, where the baseline has that score, with {holm}")
    if tests:
        yield f"With two-sided paired t-tests at a level of {ALPHA}, we tested {', and '.join(tests)}."
    if has_effects:
        yield (
            "The effect of a setting is the mean difference over the pairs of systems that differ in it. It is tested "
            "with a t-test, which is unpaired between two data sets, and the p-values and intervals of each score "
            f"have {holm}."
        )


def signature_sentences(boards: Sequence[Board], draft: Draft) -> list[str]:
    public = (_public(board, column) for board in boards for column in _columns(board) if column.name != HUMAN)
    signatures = dict.fromkeys(map(draft.name, public))
    return [f"These signatures record how the scores were computed: {'; '.join(signatures)}."] if signatures else []


def _public(board: Board, column: ScoreColumn) -> str:
    """The signature without folders. A probe's scores share theirs, apart from the names that they start with."""
    signed = column.score.signed
    if column.name == JUDGE:
        return str(signed).replace(signed.judge, re.sub(r"\bhf:(?:(?! \+ ).)*/", "hf:", signed.judge), 1)
    return str(Signature(signed.parts[1:]) if board.run.spec.is_probe and signed.get("corpus") else signed)


# The methods' account of the studies in which people answered. It names nobody.


def study_paragraphs(store: Workspace, boards: Sequence[Board], draft: Draft) -> Iterator[list[str]]:
    """The sentences for each study that bears on these leaderboards, and in which someone has answered."""
    rows = [row for board in boards for row in board.all_rows]
    shown, judged = {row.run.id for row in rows}, {row.run.id for row in rows if JUDGE in row.scored.scores}
    written = {row.run.spec.written_in for row in rows}
    ballots, runs = Ballots(store), store.runs()
    for study in ballots.studies():
        if study.id not in written and shown.isdisjoint(study.runs):
            continue
        tally = Tally(store, study, count := ballots.count(study))
        which = "a study" if study.name == study.id else f"the study “{draft.name(study.name)}”"
        sentences = list(_people(tally, count, which, draft))
        if sentences and any(_can_be_corrected(tally, run) for run in judged & tally.runs.keys()):
            sentences.append(
                "The judge's corrected scores combine its verdicts with these votes by prediction-powered "
                f"inference{draft.cite('angelopoulos2023')}."
            )
        if judges := [judge_words(store, signature, draft) for signature in ballots.model_votes(study.id)]:
            sentences.append(
                f"In {which}, we asked {listed(judges)} which of two paraphrases is better, in both orders. Answers "
                "that differed counted as ties, and unclear ones were left out. These preferences are model-labelled."
            )
        if sentences and study.runs:
            sentences.insert(1, _sampling(study, runs))
            sentences += _rules(study, draft, is_all_shown=shown.issuperset(study.runs))
        yield sentences


def _sampling(study: Study, stored: Sequence[Run]) -> str:
    uses = [(d.item, d.run) for d in study.drawn] or [(m.item, min(m.a, m.b) + max(m.a, m.b)) for m in study.matches]
    drawn, there = max(Counter(uses).values()), {run.spec.samples for run in stored if run.id in study.runs}
    runs = f"each of {len(study.runs):,} runs" if len(study.runs) > 1 else "one run"
    sentence = f"The study took {so_many(drawn, 'output')} per compound from {runs}"
    if there == {drawn}:
        return f"{sentence}."
    is_alike = len(there) == 1 and isinstance(samples := there.pop(), int)
    return f"{sentence}, drawn at random from its {samples if is_alike else 'outputs'}."


def _rules(study: Study, draft: Draft, *, is_all_shown: bool) -> Iterator[str]:
    """How the answers become scores."""
    if study.drawn:
        yield "An output is acceptable if the majority accepts it. A tie counts as half, and an empty output fails."
    else:
        yield "A win rate counts a tie as half."
    if unasked := sum(not match.unit for match in study.matches):
        yield (
            f"Of the study's {len(study.matches):,} pairs, {unasked:,} needed no vote: equal texts are a tie, and an "
            "empty output loses."
        )
    pairs = {frozenset((match.a, match.b)) for match in study.matches}
    if is_all_shown and 2 * len(pairs) > len(study.runs):  # Strengths need three runs on the same data.
        yield f"The systems' strengths come from a Bradley–Terry model{draft.cite('bradley1952')}."


def _can_be_corrected(tally: Tally, run: str) -> bool:
    score = tally.score(run) if tally.settled(run) else None
    return bool(score and len({score.clusters.get(item, item) for item in score.per_item}) >= FEWEST_LABELLED)


def _people(tally: Tally, count: Count, which: str, draft: Draft) -> Iterator[str]:
    study = tally.study
    if not (answered := [unit for unit in study.items if tally.labels[unit.id]]):
        return
    labels = [tally.labels[unit.id] for unit in answered]
    people = so_many(len({name for given in labels for name in given}), "annotator")
    what = so_many(len({unit.input.casefold() for unit in answered}), "compound")
    if study.runs:
        unit = "distinct paraphrase pair" if study.matches else "distinct paraphrase"
        what = f"{so_many(len(labels), unit)} of {what}"
    answers, wanted = sum(map(len, labels)), study.votes * len(study.items)
    lacking = f", and received {answers:,} of the {wanted:,} in all" if answers < wanted else ""
    yield f"In {which}, {people} answered the question “{draft.name(study.question)}” for {what}."
    yield f"We asked for {so_many(study.votes, 'answer')} per item{lacking}."
    if study.checks:
        yield f"The study also had {so_many(len(study.checks), 'check item')} with a known answer."
    if excluded := sum(bool(count.current.of(name)) for name in count.excluded):
        yield f"We excluded the answers of {so_many(excluded, 'further annotator')}."
    if not study.runs:
        yield "The answers were treated as a system's outputs."
        return
    # Nothing is known of what the people saw whose votes came from a file.
    if {vote.source for unit in answered for vote in count.counted[unit.id]} <= {PAGE, CROWD, "argilla"}:
        yield "The annotators' page did not show which system had written a paraphrase."
    if (alpha := krippendorff_alpha(labels)) is not None:
        kappa = fleiss_kappa(labels, study.votes)
        fleiss = "" if kappa is None else f" and Fleiss' κ{draft.cite('fleiss1971')} was {kappa:.3f}"
        yield f"Krippendorff's α{draft.cite('krippendorff2011')} was {alpha:.3f}{fleiss}."
