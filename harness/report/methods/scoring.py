"""The methods' account of the metrics, the model judges, the statistics and the studies."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.analysis.groups import has_one_seed
from harness.analysis.ranking import Board
from harness.core.plugins import cluster_key
from harness.core.records import HUMAN, JUDGE, AboutScore, Score
from harness.core.signatures import Signature
from harness.core.stats import ALPHA
from harness.judges.local_judge import judge_note
from harness.metrics.registry import about_score
from harness.models.names import LOCAL, PROVIDERS
from harness.people.agreement import fleiss_kappa, krippendorff_alpha
from harness.people.questions import WRITING
from harness.people.tally import FEWEST_LABELLED, Tally
from harness.report.methods.prose import Draft, listed, so_many, some_of, works, works_of_bibtex
from harness.report.methods.sources import task_name
from harness.store.studies import Study
from harness.store.votes import Ballots
from harness.store.workspace import Workspace


@dataclass(frozen=True)
class _Shown:
    """A score that a leaderboard has a column for."""

    board: Board
    name: str
    signature: str
    scores: Sequence[Score]

    @property
    def signed(self) -> Signature:
        return Signature.parse(self.signature)

    @property
    def about(self) -> AboutScore:
        return about_score(self.name, self.scores[-1])


def _shown(boards: Sequence[Board]) -> Iterator[_Shown]:
    for board in boards:
        for name in board.main_scores:
            if scores := [row.scores[name] for row in board.all_rows if name in row.scores]:
                yield _Shown(board, name, board.signatures[name], scores)


def _distinct(boards: Sequence[Board]) -> list[_Shown]:
    return list({each.signature: each for each in _shown(boards)}.values())


def metric_sentences(boards: Sequence[Board], draft: Draft) -> list[str]:
    """Tasks that have the same metrics share a sentence."""
    tasks = defaultdict(list)
    for board in boards:
        if own := listed(_metric(each, draft) for each in _shown([board]) if each.signed.kind not in (HUMAN, JUDGE)):
            tasks[own].append(task_name(board, draft))
    is_everywhere = len(tasks) == 1 and sum(map(len, tasks.values())) == len(boards)
    sentences = [f"{'We' if is_everywhere else f'On {listed(on)}, we'} report {own}." for own, on in tasks.items()]

    metrics = [each for each in _distinct(boards) if each.signed.kind not in (HUMAN, JUDGE)]
    if best := [_heading(each.board, each.name, draft) for each in metrics if _takes_best(each.signed)]:
        sentences.append(
            f"For {listed(best)}, each output takes its best score over the references, and these scores are "
            "averaged within each item and then over items."
        )
    for each in metrics:
        sentences += [_filled(text, each, draft) for part, text in each.about.sentences.items() if part in each.signed]
        if any(score.counts.get("unanswered") for score in each.scores):
            heading = _heading(each.board, each.name, draft)
            sentences.append(f"For {heading}, an output without a readable answer counted as the worst answer.")
        explained = each.about.explanation if each.scores[-1].about else ""  # A plugin's score is new to the reader.
        if each.name == each.board.lead and each.name in each.board.about.scores:
            explained = each.board.about.scores[each.name][1]
        if explained:
            task, heading = task_name(each.board, draft), _heading(each.board, each.name, draft)
            sentences.append(f"On {task}, the score {heading} is defined as follows: {draft.name(explained)}")
    return list(dict.fromkeys(sentences))


def _takes_best(signed: Signature) -> bool:
    """Whether an output is scored by its best reference. For right and wrong answers, that goes without saying."""
    return signed.get("agg") == "best" and signed.kind not in ("accuracy", "exact_match")


def _heading(board: Board, name: str, draft: Draft) -> str:
    """A task's own headings may be whole phrases, so they stand in quotation marks."""
    heading = draft.name(board.heading(name))
    return f"“{heading}”" if name in board.about.scores else heading


def _metric(shown: _Shown, draft: Draft) -> str:
    if shown.about.in_methods:
        return _filled(shown.about.in_methods, shown, draft)
    direction = " (where lower is better)" if shown.scores[0].lower_is_better else ""
    cited = draft.cite_source([shown.about.citation])
    return _heading(shown.board, shown.name, draft) + cited + direction


def _filled(text: str, shown: _Shown, draft: Draft) -> str:
    """A scorer's own words, in which [@KEY] cites a work and {0} is a model. A co-author may have written them."""
    known, models = works() | works_of_bibtex(shown.about.citation), shown.signed.models

    def fill(found: re.Match[str]) -> str:
        if found["key"] in known:
            return draft.cite_works([known[found["key"]]])
        if not found["model"] or int(found["model"]) >= len(models):
            return found[0]
        model = models[int(found["model"])]
        return "a local model" if model == "folder" else draft.name(model) + draft.cite_model(model)

    return re.sub(r"\[@(?P<key>[^\]]+)\]|\{(?P<model>\d)\}", fill, draft.name(text))


def judge_words(store: Workspace, signature: str, draft: Draft) -> str:
    """A judge or a panel, without providers and folders. The signature cannot tell a folder from a hub's name."""
    name = Signature.parse(signature).judge
    members = [_one_judge(member, draft) for member in name.removeprefix("panel of ").split(" + ")]
    if name.startswith("panel of "):
        return f"a panel of {listed(members)}"
    served = Ballots(store).served_models(signature) if name.partition(":")[0] in PROVIDERS else []
    snapshots = sorted(map(draft.name, served))
    return members[0] + (f" (reported by the server as {some_of(snapshots, 4, 'or')})" if snapshots else "")


def _one_judge(name: str, draft: Draft) -> str:
    if local := re.fullmatch(r"local \((.+)\)", name):
        return f"the harness's local judge, which uses {draft.name(local[1])}{draft.cite_model(local[1])}"
    provider, _, model = name.partition(":")
    if provider == LOCAL:
        return draft.name(model.rstrip("/").rpartition("/")[2])
    return draft.name(model if provider in PROVIDERS else name)


def judge_sentences(store: Workspace, boards: Sequence[Board], draft: Draft) -> list[str]:
    sentences = []
    for each in _distinct(boards):
        if each.signed.kind == JUDGE:
            unclear = "counted as no" if each.signed.counts_unclear_as_no else "were left out"
            runs = sum(each.signature in row.scored.scores.get(JUDGE, ()) for board in boards for row in board.all_rows)
            sentences.append(
                f"The outputs of {so_many(runs, 'run')} were judged for acceptability "
                f"by {judge_words(store, each.signature, draft)}, and unclear verdicts {unclear}."
            )
            if "majority" in each.signed:
                sentences.append("The panel's majority decided, with a tie as half.")
            if judge_note(each.signature):
                sentences.append("The local judge is a screen, and no stand-in for people.")
    honest = "These verdicts are model-labelled, and are not human judgements."
    return [*dict.fromkeys(sentences), honest] if sentences else []


def statistics_sentences(boards: Sequence[Board], draft: Draft, *, has_effects: bool) -> list[str]:
    scores, sentences = [score for each in _shown(boards) for score in each.scores], []
    if any(len(score.per_item) > 1 for score in scores):
        sentences.append(
            f"Scores have 95% Wilson intervals{draft.cite('wilson1927')}, at the effective sample size that follows "
            "from the jackknife variance over items."
        )
    for board in boards:
        by_compound = any(column.score.clusters for column in board.columns.values())
        if key := cluster_key(board.all_rows[-1].run) or ("compound" if by_compound else None):
            task = task_name(board, draft)
            sentences.append(f"On {task}, the items that share their {draft.name(key)} count as one cluster.")
    systems = [row for board in boards for row in board.rows + board.unranked if row.scores]
    if any(row.seeds for row in systems):
        sentences.append(
            "Runs that differ only in their seed form one system, whose score is their mean. Its intervals and tests "
            "add the variance between seeds that the items do not explain, with a conservative form of "
            f"Satterthwaite's degrees of freedom{draft.cite('satterthwaite1946')}."
        )
    if any(has_one_seed(row.run, row.scores.values()) for row in systems):
        sentences.append("Where a system was run with one seed, its results hold for that seed.")
    rows = [row for board in boards for row in board.rows]
    ranked = [board for board in boards if board.lead and sum(row.rank is not None for row in board.rows) > 1]
    if leads := [_lead(board, board.lead, draft) for board in ranked if board.lead]:
        by = listed(leads, "or") + (", depending on the task" if len(set(leads)) > 1 else "")
        sentences.append(f"Systems are ranked by {by}.")
    tests = []
    if any(row.against_best for row in rows):
        tests.append(
            f"the leading score of each system against the best one's, with Tukey's correction{draft.cite('tukey1949')}"
        )
    if any(row.against_baseline for row in rows):
        tests.append(
            "each main score against the baseline's, where the baseline has that score, with Holm's "
            f"correction{draft.cite('holm1979')}"
        )
    if tests:
        sentences.append(f"With two-sided paired t-tests at a level of {ALPHA}, we tested {', and '.join(tests)}.")
    if has_effects:
        sentences.append(
            "The effect of a setting is the mean difference over the pairs of systems that differ in it. It is tested "
            "with a t-test, which is unpaired between two data sets, and the p-values and intervals of each score "
            f"are Holm-corrected{draft.cite('holm1979')}."
        )
    return sentences


def _lead(board: Board, name: str, draft: Draft) -> str:
    kinds = {HUMAN: "the share of outputs that the annotators accepted", JUDGE: "the model judge's score"}
    return kinds.get(board.columns[name].name) or _heading(board, name, draft)


def signature_sentences(boards: Sequence[Board], draft: Draft) -> list[str]:
    signatures = dict.fromkeys(_public(each, draft) for each in _distinct(boards) if each.signed.kind != HUMAN)
    return [f"These signatures record how the scores were computed: {'; '.join(signatures)}."] if signatures else []


def _public(shown: _Shown, draft: Draft) -> str:
    """The signature without folders. A probe's scores share theirs, apart from the names that they start with."""
    signature = shown.signature
    if shown.signed.kind == JUDGE:
        name = shown.signed.judge
        signature = signature.replace(name, re.sub(r"\bhf:(?:(?! \+ ).)*/", "hf:", name), 1)
    elif shown.board.all_rows[0].run.spec.is_probe and shown.signed.get("corpus"):
        signature = str(Signature(shown.signed.parts[1:]))
    return draft.name(signature)


# The methods' account of the studies in which people answered. It names nobody.


def study_paragraphs(store: Workspace, boards: Sequence[Board], draft: Draft) -> list[list[str]]:
    """The sentences for each study that bears on these leaderboards, and in which someone has answered."""
    rows = [row for board in boards for row in board.all_rows]
    shown, judged = {row.run.id for row in rows}, {row.run.id for row in rows if JUDGE in row.scored.scores}
    written = {row.run.spec.written_in for row in rows}
    counted_already = {t.study.id: t for board in boards for column in board.columns.values() if (t := column.tally)}
    ballots, paragraphs = Ballots(store), []
    for study in ballots.studies():
        if study.id in written or not shown.isdisjoint(study.runs):
            tally = counted_already.get(study.id) or Tally(store, study)
            sentences = _people(tally, len(ballots.excluded(study.id)), draft)
            if sentences and any(_can_be_corrected(tally, run) for run in tally.runs if run in judged):
                sentences.append(
                    "The judge's corrected scores combine its verdicts with these votes by prediction-powered "
                    f"inference{draft.cite('angelopoulos2023')}."
                )
            if judges := [judge_words(store, signature, draft) for signature in ballots.model_votes(study.id)]:
                sentences.append(
                    f"We asked {listed(judges)} which of two paraphrases is better, in both orders. Answers that "
                    "differed counted as ties, and unclear ones were left out. These preferences are model-labelled."
                )
            if sentences and study.matches:
                sentences += _preferences(study, draft)
            paragraphs.append(sentences)
    return paragraphs


def _preferences(study: Study, draft: Draft) -> list[str]:
    sentences = ["A win rate counts a tie as half."]
    if unasked := sum(not match.unit for match in study.matches):
        sentences.append(
            f"Of the study's {so_many(len(study.matches), 'pair')}, {unasked:,} needed no vote: equal texts are a tie, "
            "and an empty output loses."
        )
    opponents = Counter(run for pair in {frozenset((match.a, match.b)) for match in study.matches} for run in pair)
    if max(opponents.values()) > 1:  # Strengths need three runs on the same data.
        sentences.append(f"The systems' strengths come from a Bradley–Terry model{draft.cite('bradley1952')}.")
    return sentences


def _can_be_corrected(tally: Tally, run: str) -> bool:
    return tally.settled(run) and len({sample.item for sample in tally.runs[run]}) >= FEWEST_LABELLED


def _people(tally: Tally, excluded: int, draft: Draft) -> list[str]:
    study = tally.study
    labels = [tally.labels[unit.id] for unit in study.items]
    if not (people := len({name for given in labels for name in given})):
        return []
    which = "a study" if study.name == study.id else f"the study “{draft.name(study.name)}”"
    compounds = so_many(len({unit.input.casefold() for unit in study.items}), "compound")
    if study.kind == WRITING.kind:
        what = f"{compounds}, and their answers were scored like a system's"
    else:
        units = ("pair of paraphrases", "pairs of paraphrases") if study.matches else ("distinct paraphrase", "")
        what = f"{so_many(len(labels), *units)} of {compounds} from {so_many(len(study.runs), 'run')}"
        what += ", without being told their source"
    answers, wanted = sum(map(len, labels)), study.votes * len(labels)
    asked = f"We asked for {so_many(study.votes, 'answer')} per item"
    sentences = [
        f"In {which}, {so_many(people, 'annotator')} answered the question “{draft.name(study.question)}” for {what}.",
        f"{asked}." if answers == wanted else f"{asked}, and only {answers:,} of these {wanted:,} answers are in.",
    ]
    if study.checks:
        sentences.append(f"The study also had {so_many(len(study.checks), 'check item')} with a known answer.")
    if excluded:
        sentences.append(f"We excluded the answers of {so_many(excluded, 'further annotator')}.")
    if study.drawn:
        sentences.append(
            "An output is acceptable if the majority accepts it. A tie counts as half, and an empty output as "
            "unacceptable."
        )
    if study.kind != WRITING.kind:
        alpha, kappa = krippendorff_alpha(labels), fleiss_kappa(labels, study.votes)
        figures = [] if alpha is None else [f"Krippendorff's α{draft.cite('krippendorff2011')} was {alpha:.3f}"]
        figures += [] if kappa is None else [f"Fleiss' κ{draft.cite('fleiss1971')} was {kappa:.3f}"]
        sentences += [f"{listed(figures)}."] if figures else []
    return sentences
