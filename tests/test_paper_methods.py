"""The methods and the bibliography: they state what is stored, of the runs that it is true of, and nothing else."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from harness.analysis.groups import load_scored_runs
from harness.analysis.ranking import make_boards
from harness.core.plugins import shipped_task, shipped_tasks
from harness.core.runs import GivenSpec
from harness.core.version import __version__
from harness.data.corpus import named_corpora
from harness.data.manifests import manifests
from harness.people.tally import tallies
from harness.report.build import material_of
from harness.report.methods import methods
from harness.report.methods.prose import Draft, bibtex, in_words, works, works_in
from harness.store.studies import Vote
from harness.store.votes import open_study
from harness.store.workspace import Workspace
from tests.helpers import ROOT, perfect, poor, restore, write_csv
from tests.latex import ACL, ARTICLE, compiled
from tests.scripted import error, question, reply
from tests.voting import honest, vote

PLUGINS = [
    r"Li 2025, Another Paper: 100% \undefined{x} } { & # @misc (Workshop & Co)",
    "Müller, O'Neil & van Dijk et al. 2020, Two; parts 🙂 中文",
    "王 2021, 名词",
    "just {a note, and, with, commas",
]


def written(change=lambda runs: runs):
    """`change` can alter the stored runs, which is quicker than making many."""
    with Workspace() as store:
        boards = make_boards(change(load_scored_runs(store, store.runs())), None, tallies(store))
        return methods(material_of(store, boards))


def prose(change=lambda runs: runs):
    return " ".join(written(change).paragraphs)


def variant(scored, name, identity=(), decoding=(), **fields):
    spec = scored.run.spec
    model = {**spec.model, "model": name, **dict(identity)}
    spec = replace(spec, model=model, decoding={**spec.decoding, **dict(decoding)}, **fields)
    run = replace(scored.run, name=name, model=f"{model['provider']}:{name}", spec=spec)
    return replace(scored, result=replace(scored.result, run=run))


def asked(runs):
    return next(each for each in runs if each.run.model == "openai:m")


def keys(methods):
    cited = {key for group in re.findall(r"\\cite[pt]\{(nch:.*?)\}", methods.tex) for key in group.split(",")}
    assert cited == set(re.findall(r"^@\w+\{(nch:.*),", methods.bib, re.M))
    return {key.removeprefix("nch:") for key in cited}


def test_one_model_is_described_in_full_and_only_what_was_used_is_cited(ask):
    ask("--samples", 1, "--shots", 3, "--seed", 4, "--set", "temperature=0.3")
    found = written()
    text = " ".join(found.paragraphs)
    for fact in (
        "the test split of the model-written “starter” data (30 compounds with 150 references)",
        "m (reported by the server as served-name)",
        "the prompt “chat”, 3 examples, temperature 0.3, a limit of 2048 output tokens, one sample per item and seed 4",
        "The examples were drawn from the training split of the model-written “starter” data.",
        "ROUGE-L F1 (Lin 2004)",
        "rouge_l|f1|stem:no|tok:unicode|agg:best",
        "against the best one's, with Tukey's correction (Tukey 1949), and each main score against the baseline's",
        "Where a system was run with one seed, its results hold for that seed.",
        f"version {__version__} of nc-harness",
    ):
        assert fact in text
    assert not re.search("annotator|judge|overlap|127.0.0.1|None|\x00", text)
    assert keys(found) == {"coil2023", "harness", "lin2004", "wilson1927", "tukey1949", "holm1979"}


def test_settings_are_never_given_to_a_model_that_did_not_have_them(ask):
    ask("--samples", 1, "--limit", 2)

    def two(runs):
        return [variant(asked(runs), "a", (), {"temperature": 0}), variant(asked(runs), "b", shots=0, seed=7)]

    text = prose(two)
    assert "a also used 10 examples, temperature 0 and seed 0." in text
    assert "b also used no examples, the server's default temperature and seed 7." in text
    assert "2 runs covered only a part of the split" in text


@pytest.mark.slow
def test_hundreds_of_runs_take_a_few_sentences(ask):
    ask("--samples", 1, "--limit", 2)

    def sweep(runs, skipped=None):
        grid = [(shots, heat) for shots in (0, 1, 5) for heat in (0, 0.5) if (shots, heat) != skipped]
        return [
            variant(asked(runs), f"model-{at}", (), {"temperature": heat}, shots=shots, seed=seed)
            for at in range(25)
            for shots, heat in grid
            for seed in (0, 1)
        ]

    text = prose(sweep)
    assert (
        "Each model was run with all 6 combinations of these settings: 0, 1 or 5 examples; temperature 0 or 0.5."
        in text
    )
    assert "2 seeds (0, 1)" in text
    assert len(text) < 4_000
    assert "with 5 combinations" in prose(lambda runs: sweep(runs, (5, 0)))
    unlike = written(lambda runs: [variant(asked(runs), f"m{at}", (), {"temperature": at / 100}) for at in range(300)])
    assert "the 300 models used temperature 0 to 2.99." in " ".join(unlike.paragraphs)
    assert sum(map(len, unlike.paragraphs)) < 4_000
    assert "% Model: m299 (reported by the server as served-name)" in unlike.tex


def test_no_key_and_no_folder_is_named(ask):
    ask("--samples", 1, "--limit", 2)
    secrets = {"api_key": "hunter2", "hook": "https://me:hunter2@example.org/hunter2?k=hunter2", "a": "/home/ann/g.txt"}

    def leaky(runs):
        served = variant(asked(runs), "m", {"endpoint": "https://u:hunter2@example.org/hunter2/v1"}, secrets)
        local = variant(asked(runs), "ann/best", {"provider": "hf", "model": "folder", "revision": "abc"})
        return [served, local, variant(asked(runs), "/home/ann/weights/m.gguf"), variant(asked(runs), "x\x000\x00")]

    found = written(leaky)
    assert "server at example.org" in found.tex
    assert "best (reported by the server as served-name) with the checksum abc" in found.tex
    assert not re.search("hunter2|ann/|\x00", " ".join([found.tex, found.bib, *found.paragraphs]))


def test_a_study_is_described_without_names_and_a_file_without_decoding(cli, study):
    assert "annotator" not in prose()
    vote(cli, lambda row: [*honest(row)[:2], "yes"])
    found = written()
    text, status = " ".join(found.paragraphs), cli("annotate", "status", "--json").json
    assert f"3 annotators answered the question “{status['question']}” for {status['units']} distinct" in text
    assert f"α (Krippendorff 2011) was {status['agreement']['krippendorff_alpha']:.3f}" in text
    assert f"κ (Fleiss 1971) was {status['agreement']['fleiss_kappa']:.3f}" in text
    assert "no record of how they were produced" in text
    assert not re.search(r"\b(ann|bob|cy|temperature|seed|prompt)\b", text)
    assert {"wilson1927", "krippendorff2011", "fleiss1971", "banerjee2005"} <= keys(found)


@pytest.mark.parametrize(
    ("source", "is_blind"), [("page", True), ("prolific", True), ("file", False), ("mturk", False)]
)
def test_only_the_votes_from_our_pages_are_said_to_be_blind(study, source, is_blind):
    with open_study(None, None) as (ballots, found):
        ballots.add(found, [Vote(found.items[0].id, "ann", "yes", "page"), Vote(found.items[0].id, "bo", "no", source)])
    text = prose()
    assert ("page did not show which system" in text, "told" in text) == (is_blind, False)
    assert "for one distinct paraphrase of one compound." in text
    assert "We asked for 3 answers per item, and received 2 of the 72 in all." in text


@pytest.mark.parametrize(
    ("flags", "answer", "taken"),
    [
        ((), "yes", "one output per compound from each of 2 runs, drawn at random from its 5."),
        (("--samples", 2, "--prefer"), "a", "2 outputs per compound from each of 2 runs, drawn at random from its 5."),
        (("--samples", 5), "yes", "5 outputs per compound from each of 2 runs."),
    ],
)
def test_a_study_says_how_many_of_the_samples_it_took(cli, scored, flags, answer, taken):
    scored("good", perfect, samples=5, metrics="none")
    scored("bad", poor, samples=5, metrics="none")
    cli("annotate", "create", "good", "bad", "--compounds", 2, *flags)
    vote(cli, lambda row: [answer] * 3)
    assert f"The study took {taken}" in prose()


def test_a_run_that_got_no_answer_is_not_named(ask, server):
    server.script = lambda body: error(400)
    ask("--samples", 1, "--limit", 2, "--model", "openai:silent", code=1)
    assert not re.search("silent|queried|prompt", prose())
    server.script = lambda body: error(400) if "bee sting" in question(body) else reply("a thing")
    ask("--samples", 1, "--shots", 0, code=1)
    text = prose()
    assert ("silent" in text, "We queried m " in text, "One run remained incomplete" in text) == (False, True, True)


def test_a_setting_that_only_some_runs_have_is_a_part_of_a_sentence(ask):
    ask("--samples", 1, "--limit", 15)
    ask("--samples", 1)
    assert "m was run with all the items or only 15 of the items." in prose()

    def two(runs):
        return [variant(asked(runs), "a", (), decoding) for decoding in ({"top_p": 0.9}, {})]

    assert "a was run with top-p 0.9 in some cases." in prose(two)
    text = prose(lambda runs: [variant(asked(runs), "a", selector=name) for name in ("random", "simple")])
    assert "a was run with a random draw or the selector “simple” to choose the examples." in text
    assert "a limit of one output token," in prose(
        lambda runs: [variant(asked(runs), "a", (), {"max_completion_tokens": 1})]
    )


def test_examples_and_a_typed_prompt_are_named_for_a_reader(ask, cli):
    write_csv("mine.csv", [("tea cup", "cup for tea"), ("ice cube", "cube of ice")])
    ask("--samples", 1, "--shots", 2, "--set", "examples=mine.csv")
    ask("--samples", 1, "--shots", 1, "--model", "openai:n")
    ask("--samples", 1, "--shots", 0, "--model", "openai:k", "--prompt", "Explain {input}.")
    text = prose()
    assert "m also used the prompt “chat”, 2 examples and the file mine.csv as the source of examples." in text
    assert "one example and the training split of the model-written “starter” data as the source" in text
    assert "k also used the prompt “custom” and no examples." in text
    assert "The prompt “custom” reads: “Explain {input}.” In a prompt" in text
    assert "prompt “custom”" in cli("list").out


def test_a_language_other_than_english_is_named_and_a_guess_is_marked(cli):
    rows = [("Olivenöl", "Öl, das aus Oliven gepresst wird"), ("Haustür", "die Tür, durch die man ein Haus betritt")]
    command = ("score", "--task", "nci", "--data", write_csv("de.csv", rows), "--predictions", "de.csv")
    cli(*command, "--metrics", "none")
    assert "(2 compounds, automatically identified as German)" in prose()
    cli(*command, "--metrics", "none", "--set", "language=de")
    cli("run", "--task", "nci", "--data", "starter-zh", "--model", "baseline:template", "--metrics", "none")
    assert all(part in prose() for part in ("(2 compounds, in German)", "30 references, in Chinese)"))


def test_the_novel_task_claims_nothing_about_a_models_memory():
    assert "cannot" not in shipped_task("ncc").about.summary


def test_bibtex_never_reaches_a_reader_raw():
    entry = r"@article{a, author={Sp{\"e}ar, C. and others}, title={On \emph{big} $x$}, date={1904-01}, journal=ajp}"
    other, broken, draft = "@book{a, author={Li, W.}, title={Nouns}, year=2025}", "@article{x, title={", Draft()
    text = "".join(draft.cite_source([each]) for each in (entry, other, broken))
    assert draft.plain(text) == " (Spëar et al. 1904) (Li 2025)"
    assert draft.tex(text) == r" \citep{nch:a} \citep{nch:a-2}"
    assert [in_words(each) for each in (entry, broken, PLUGINS[2])] == ["Spëar et al. 1904, On big x", "", PLUGINS[2]]


def test_a_judge_is_model_labelled_and_has_its_snapshot(ask, server):
    server.script = lambda body: reply("Yes" if body["model"] == "j" else "a thing")
    ask("--samples", 1, "--limit", 2, "--judge", "openai:j")
    text = prose()
    assert "The outputs of one run and one baseline were judged" in text
    assert "judged for acceptability by j (reported by the server as served-name)" in text
    assert "These verdicts are model-labelled, and are not human judgements." in text
    assert "annotator" not in text


def test_the_models_of_the_metrics_and_of_a_panel_are_cited(scored):
    scored("good", perfect, metrics="rouge_l")
    signatures = {
        "meaning": "meaning|v2|nli:cross-encoder/nli-deberta-v3-base@0a|embedder:folder@1b|order:a/b@1c|agg:mean",
        "bertscore": "bertscore|f1|FacebookAI/roberta-large@2c|layer:17|agg:best",
        "judge": "judge|model-labelled|panel of hf:ann/best + local (google/flan-t5-large)|settings:3d|majority",
    }

    def rescored(runs):
        [score] = runs[0].scores["rouge_l"].values()
        return [replace(runs[0], scores={n: {s: replace(score, signature=s)} for n, s in signatures.items()})]

    found = written(rescored)
    assert {"he2021", "liu2019", "zhang2020", "chung2024"} <= keys(found)
    assert not {"reimers2019", "lin2004", "holm1979"} & keys(found)
    assert "embeddings from a local model" in found.tex
    assert "ann/" not in " ".join(found.paragraphs)


def test_published_outputs_are_credited_and_get_no_decoding(scored):
    scored("good", perfect, metrics="rouge_l")

    def published(runs):
        run = runs[0].run
        notes = replace(run.provenance, citation=manifests()["nci-generations"].citation)
        origin = {"provider": "published", "model": "o3", "source": "nci-generations"}
        run = replace(run, spec=GivenSpec(run.item_set, origin, "", 2, shots=3), provenance=notes)
        return [replace(runs[0], result=replace(runs[0].result, run=run))]

    text = prose(published)
    assert "generated and published by Liu et al. (2026), with 3 examples in the prompt: o3." in text
    assert not re.search("temperature|seed|We queried", text)


def test_a_store_of_the_first_format_is_described():
    restore("store-format-1-scenario")
    text = prose()
    for fact in (
        "unclear verdicts were left out",
        "model-labelled, and are not human judgements",
        "We probed the hidden states of encoder",
        "One run remained incomplete",
        "occur in the corpus “corpus.txt”",
        "What does this compound mean?",
    ):
        assert fact in text


def test_a_users_file_is_not_credited_to_others_because_of_its_name(scored):
    scored("good", perfect, metrics="rouge_l")

    def renamed(runs):
        source = replace(runs[0].run.provenance.data, name="semeval2013", files={"test_gold.txt": "0"}, note="")
        run = replace(runs[0].run, provenance=replace(runs[0].run.provenance, data=source))
        return [replace(runs[0], result=replace(runs[0].result, run=run))]

    assert "hendrickx2013" not in keys(written(renamed))
    assert "model-written" not in prose(renamed)


def test_every_citation_that_ships_has_an_entry_of_its_own():
    citations = [each["citation"] for each in named_corpora().values()]
    for manifest in manifests().values():
        citations += [manifest.citation, *(paper.get("citation", "") for paper in manifest.published)]
    abouts = [shipped_task(name).about for name in shipped_tasks()]
    citations += [about.citation for about in abouts if about]
    assert [work.title for each in citations for work in works_in(each) if work.name not in works()] == []


def test_the_entry_of_the_harness_is_that_of_its_citation_file():
    declared, work = (ROOT / "CITATION.cff").read_text(), works()["harness"]
    assert f"\ntitle: {work.title}\n" in declared
    assert re.findall(r"- name: (.*)", declared) == work.authors
    assert f"\nversion: {__version__}\n" in declared
    assert work.details["note"].endswith(__version__)


def test_a_plugins_citation_becomes_an_entry_that_is_only_text():
    [work] = works_in(PLUGINS[0])
    assert (work.kind, work.by, work.year, work.details) == ("misc", "Li", "2025", {"note": "Workshop & Co"})
    assert [len(works_in(each)) for each in PLUGINS] == [1] * 4
    source = bibtex(work for each in PLUGINS for work in works_in(each))
    assert r"\undefined" not in source
    assert source.count("{") == source.count("}")


@pytest.mark.slow
@pytest.mark.parametrize("preamble", [ACL, ARTICLE], ids=["natbib", "plain"])
def test_every_entry_passes_bibtex(preamble):
    cited = [*works().values(), *(work for each in PLUGINS for work in works_in(each))]
    Path("all.bib").write_text(bibtex(cited), encoding="utf-8")
    Path("text.tex").write_text("\n\n".join(rf"\cite{{{work.key}}}" for work in cited))
    paper = compiled(["text.tex"], preamble, bibliography="all")
    assert not [fault for fault in paper.faults if "undefined" in fault]
    assert "Sabine Schulte im Walde" in paper.text
    assert "Another Paper: 100%" in paper.text
