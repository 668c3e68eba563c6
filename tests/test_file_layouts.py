"""Which column holds what, in the files that people in this field have."""

import json
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest

import harness
from harness import InputError, Options, load_compounds
from harness.core.plugins import load_any_task
from harness.data.manifests import manifests
from tests.helpers import FILES, write_csv

TWO = ["oil of olives", "oil from olives"]


@pytest.fixture
def audit(cli):
    def run(path, *more, code=0):
        finished = cli("data", "audit", path, "--json", *more, code=code)
        return finished.err if code else finished.json["sets"][0]

    return run


def written(name, content):
    Path(name).write_text(content, encoding="utf-8")
    return name


def predicted(audit, path, *more):
    return [item["predictions"] for item in audit(path, "--predictions", *more)["first_items"]]


def test_numpy_lists_are_five_references():
    result = harness.score("nci", FILES / "two-right.csv", data=FILES / "numpy-lists.csv", metrics="rouge_l")
    assert sum(len(item.references) for item, _ in result.outputs) == 5
    assert result.scores["rouge_l"].value == 100


@pytest.mark.parametrize(
    "cell",
    [
        "['oil of olives'\n 'oil from olives']",
        "array(['oil of olives', 'oil from olives'], dtype='<U15')",
        "[np.str_('oil of olives'), np.str_('oil from olives')]",
        "{'oil of olives', 'oil from olives'}",
        "<ArrowStringArray>\n['oil of olives', 'oil from olives']\nLength: 2, dtype: str",
        'c("oil of olives", "oil from olives")',
        '["oil of olives", "oil from olives"]',
    ],
)
@pytest.mark.parametrize("column", ["paraphrase", "paraphrases"])
def test_every_printed_list_is_a_list(audit, cell, column):
    assert predicted(audit, write_csv("p.csv", [("olive oil", cell)], ("compound", column))) == [TWO]


def test_tuples_numbered_columns_and_nan(audit):
    assert predicted(audit, FILES / "pred-tuple.csv") == predicted(audit, FILES / "pred-dot.csv") == [TWO]
    assert predicted(audit, FILES / "pred-nan.jsonl") == [[""], ["b of a"]]
    pyarrow.parquet.write_table(pyarrow.table({"compound": ["a b"], "paraphrase": [float("nan")]}), "nan.parquet")
    assert predicted(audit, "nan.parquet") == [[""]]


def test_a_column_that_could_be_lists_or_text_is_refused_until_the_user_says(audit):
    mixed = FILES / "pred-list-mixed.csv"
    assert "line 2" in audit(mixed, "--predictions", code=2)
    assert predicted(audit, mixed, "--read", "lists=yes") == [TWO, ["pie of apples"]]
    assert predicted(audit, mixed, "--read", "lists=no") == [[str(TWO)], ["pie of apples"]]
    elided = write_csv("p.csv", [("a b", "['x' 'y' ... 'z']")], ("compound", "paraphrases"))
    assert "this is none" in audit(elided, code=2)


@pytest.mark.parametrize("odd", ['["oil" from olives', '["a", "b"]', "('quoted')", "[citation needed]"])
def test_an_output_that_looks_like_a_list_is_text(audit, odd):
    path = write_csv("p.csv", [("olive oil", odd), ("dog bed", "bed for dogs")], ("compound", "hypothesis"))
    assert predicted(audit, path) == [[odd], ["bed for dogs"]]


def test_joined_texts_get_a_warning_and_can_be_split(audit):
    path = write_csv("p.csv", [("olive oil", "; ".join(TWO))], ("compound", "paraphrases"))
    assert "--read lists=';'" in audit(path)["warnings"][0]
    assert predicted(audit, path, "--read", "lists=;") == [TWO]


@pytest.mark.parametrize(
    "content",
    [
        (FILES / "data-joined.csv").read_text(encoding="utf-8"),
        '"compound","paraphrase"\nolive oil,a\n\ufeff"compound","paraphrase"\napple pie,b\n',
        "compound,paraphrase\nolive oil,a\nParaphrase,Compound\nb,apple pie\n",
        "Compounds,\ncompound,paraphrase\nolive oil,a\napple pie,b\n",
        "```csv\ncompound,paraphrase\nolive oil,a\napple pie,b\n```\n",
        "compound,paraphrase,n\nolive oil,a,1\napple pie,b,2\nTotal,,3\n",
        'compound, paraphrase\nolive oil, "a"\napple pie, b\n',
    ],
    ids=["joined", "quoted", "reordered", "title", "fence", "total", "spaced"],
)
def test_headers_titles_and_totals_never_become_compounds(content):
    items = load_compounds(written("t.csv", content)).items
    assert {item.input: item.references for item in items} == {"olive oil": ("a",), "apple pie": ("b",)}


def test_lists_of_compounds(audit):
    assert [item.input for item in load_compounds(FILES / "list-header.txt").items] == ["olive oil", "apple pie"]
    found = audit(FILES / "list-underscore.txt")
    parts = [(item["modifier"], item["head"]) for item in found["first_items"]]
    assert parts == [("olive", "oil"), ("ice", "cream"), ("", "toothbrush")]
    assert "no modifier in 1 compound (toothbrush)" in found["warnings"][0]
    triples = load_compounds(written("t.txt", "coffee cup lid\nchemical compound formula\n"))
    assert [item.meta["head"] for item in triples.items] == ["lid", "formula"]


def test_a_guessed_chinese_head_gets_a_warning_and_a_head_column_settles_it():
    guessed = load_compounds(written("t.csv", "compound\n咖啡杯子\n布鞋\n"))
    assert "1 compound, such as 子 in 咖啡杯子" in guessed.warnings[0]
    stated = load_compounds(written("t.csv", "compound,head\n咖啡杯子,杯子\n"))
    assert (stated.items[0].meta, stated.warnings) == ({"modifier": "咖啡", "head": "杯子"}, [])


def test_other_names_and_no_header(audit):
    assert "--read compound=" in audit(FILES / "other-names.jsonl", code=2)
    named = ("--read", "compound=nnp,nn", "--read", "column=explicit_relation")
    [item] = audit(FILES / "other-names.jsonl", *named)["first_items"]
    assert (item["input"], item["head"], item["references"]) == ("Leeds baker", "baker", ["baker who works in Leeds"])
    for delimiter in ",;\t":
        path = written("t.csv", f"bed for dogs{delimiter}dog bed\n")
        assert "--read header=" in audit(path, code=2)
        [item] = audit(path, "--read", "header=paraphrase,compound")["first_items"]
        assert (item["input"], item["references"]) == ("dog bed", ["bed for dogs"])


def test_semeval_and_tratz_need_no_option():
    assert load_compounds(FILES / "semeval-no-header.txt").hash == load_compounds(FILES / "two-right.csv").hash
    tratz = load_compounds(written("t.tsv", "dog\tbed\tPURPOSE\ninput\tdevice\tPURPOSE\nair freight\tfirm\tother\n"))
    assert [(item.input, item.references, item.columns["relation"]) for item in tratz.items] == [
        ("dog bed", (), "PURPOSE"),
        ("input device", (), "PURPOSE"),
        ("air freight firm", (), "other"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "first\tsecond\tlabel\ndog\tbed\tPURPOSE\n",
        "olive oil\toil of olives\tSOURCE\n",
        "cup\tmug\t8.1\n",
        "Mod,Noun,Human gloss\nplum,cake,cake with plums\n",
        "first,second,kind\nplum,cake,contains\n",
    ],
)
def test_a_file_that_only_resembles_a_layout_is_refused(content):
    with pytest.raises(InputError, match="no header row"):
        load_compounds(written("t.tsv", content))


@pytest.mark.parametrize(
    "content",
    [
        (FILES / "pairs-no-header.txt").read_text(),
        "cup;mug;8,1\nroad;street;7,7\nfog;spoon;0,4\n",
        "cup mug 8.1\nroad street 7.7\nfog spoon 0.4\n",
        "# A comment\ncup\tmug\t8.1\t8\t9\t7\nroad\tstreet\t7.7\t8\nfog\tspoon\t0.4\t0\t1\n",
        "cup\tmug\tV\t8.1\tSYNONYMS\nroad\tstreet\tV\t7.7\tHYPER/HYPONYMS\nfog\tspoon\tV\t0.4\tNONE\n",
        "word1,word2,score\ncup,mug,8.1\nroad,street,7.7\nsun,moon,NA\nfog,spoon,0.4\nMean,,5.4\n",
    ],
    ids=["tabs", "RG-65", "MEN", "RW", "SimVerb", "gap and total"],
)
def test_word_pairs(audit, content):
    items = audit(written("pairs.txt", content), "--task", "word-similarity")["first_items"]
    assert {item["input"]: item["rating"] for item in items} == {
        "cup / mug": 8.1,
        "road / street": 7.7,
        "fog / spoon": 0.4,
    }


def test_a_named_rating_wins_over_the_usual_one(audit):
    path = written("t.csv", "a,b,score,mine\ncup,mug,1,2\n")
    [item] = audit(path, "--task", "word-similarity", "--read", "compound=a,b", "--read", "column=mine")["first_items"]
    assert (item["rating"], item["columns"]) == (2, {"score": "1"})


@pytest.mark.parametrize(
    ("name", "task", "line"), [("footer.csv", "nci", 4), ("rating-gap.tsv", "compositionality", 3)]
)
def test_a_row_that_is_no_item_is_left_out_with_a_warning(audit, name, task, line):
    found = audit(FILES / name, "--task", task)
    assert [item["input"] for item in found["first_items"]] == ["plum cake", "tin whistle"]
    [warning] = found["warnings"]
    assert "left out 1 row" in warning and f"(line {line})" in warning


def test_the_parts_alone_can_be_rated(audit):
    first = audit(FILES / "parts-only.csv", "--task", "compositionality")["first_items"][0]
    assert first == {"input": "plum cake", "modifier": 4.6, "head": 4.8, "references": [], "columns": {}}


@pytest.mark.slow
def test_the_parts_alone_are_scored():
    items = load_any_task("compositionality", Options()).load("starter", "test").items
    rows = [(item.input, item.meta["modifier"], item.meta["head"]) for item in items]
    path = write_csv("parts.csv", rows, ("compound", "Modifier judgement", "Head judgement"))
    whole, parts = (
        harness.run("compositionality", "google-bert/bert-base-uncased", data=data, corpus="starter").scores
        for data in ("starter", path)
    )
    assert {name: score.value for name, score in parts.items()} == {
        name: score.value for name, score in whole.items() if not name.startswith("compound")
    }


def test_cells_that_would_be_lost_or_misread_are_named():
    found = load_compounds(written("t.csv", "compound,paraphrase,\na b,#NAME?,another text\n"))
    assert ["without a name" in found.warnings[0], "#NAME?" in found.warnings[1]] == [True, True]
    book = openpyxl.Workbook()
    for row in (["compound", "paraphrase"], ["a b", "=b of a"]):
        book.active.append(row)
    book.save("t.xlsx")
    with pytest.raises(InputError, match="row 2: 'paraphrase' holds a formula that was never computed"):
        load_compounds("t.xlsx")


@pytest.mark.parametrize(
    ("task", "data", "manifest", "part"),
    [
        ("nci", "nci", "nci", "test"),
        ("nci", "semeval2013", "semeval2013", "test"),
        ("ncc", "ncc", "ncc", "test"),
        ("relations", "relations-zh", "relations-zh", "test"),
        ("cogs", "cogs", "cogs", "test"),
        ("scan", "length", "scan", "length-test"),
        ("word-similarity", "men", "men", "test"),
        ("word-similarity", "simlex999", "simlex999", "test"),
        ("word-features", "sea-land", "word-features", "sea-land"),
        ("word-features", "sentiment", "opinion-lexicon", "sentiment"),
    ],
)
def test_a_built_in_file_gives_the_same_items_by_its_path(shared, task, data, manifest, part):
    loaded = load_any_task(task, Options())
    by_path = loaded.load(str(harness.data_file(manifest, part)), "test")
    assert (by_path.hash, list(by_path.warnings)) == (loaded.load(data, "test").hash, [])


def test_the_sets_with_several_files_by_their_paths(shared):
    rated, animacy = (load_any_task(name, Options()) for name in ("compositionality", "animacy"))
    paths = [harness.data_file("compositionality", part) for part in manifests()["compositionality"].files]
    items = [item for path in paths for item in rated.load(str(path), "test").items]
    assert items == list(rated.load("compositionality", "test").items)
    assert items[0].meta == {"modifier": 3.866667, "head": 4.866667, "compound": 4.25}
    assert animacy.load(str(shared / "data/animacy"), "test").hash == animacy.load("animacy", "test").hash
    by_name, by_path = (
        harness.validate(metrics=[Length(Options())], labels=labels, cheats=False).labels.rows
        for labels in ("li2022", harness.data_file("li2022", "all"))
    )
    assert by_path == by_name


class Length(harness.Scorer):
    name = signature = "characters"

    def score(self, item, outputs):
        return [min(1, len(output) / 200) for output in outputs]


def test_further_columns_are_kept_and_change_no_id(cli):
    rows = [("dog bed", "bed for dogs"), ("tea cup", "cup for tea"), ("tin cup", "cup of tin")]
    command = ("run", "--task", "nci", "--model", "baseline:template", "--metrics", "rouge_l", "--json", "--data")
    run = cli(*command, write_csv("plain.csv", rows)).json["run"]
    labelled = [(*row, label) for row, label in zip(rows, ("for", "for", "of"), strict=True)]
    assert (
        cli(*command, write_csv("more.csv", labelled[::-1], ("compound", "paraphrase", "Relation"))).json["run"] == run
    )
    assert cli(*command, "plain.csv").json["run"] == run

    groups = cli("show", run, "--by", "Relation", "--json").json["by"]["groups"]
    found = [(group["value"], group["items"], group["scores"]["rouge_l"]["value"]) for group in groups]
    assert found == [("for", 2, pytest.approx(50)), ("of", 1, 100)]
    assert "It has head, modifier, relation" in cli("show", run, "--by", "source", code=2).err
    cli("export", run, "--output", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0])["columns"] == {"relation": "for"}


def test_the_manuals_first_example(cli):
    page = (FILES.parents[2] / "docs/file-formats.md").read_text(encoding="utf-8")
    sheet, shown = (page.partition(f"```{kind}\n")[2].partition("```")[0] for kind in ("csv", "text"))
    run = cli("data", "audit", written("sheet.csv", sheet))
    assert (run.err + run.out).startswith(shown.removesuffix("  ...\n"))


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("compound,reference_1,reference_2\na b,b of a,NA\n", "took NA or NaN as a text in 1 cell"),
        ("compound,paraphrases,Unnamed: 2\na b,b of a,b for a\n", "took no references from 'Unnamed: 2'"),
        ('compound,paraphrases\na b,"[b of a, b for a]"\n', "with their brackets"),
        ("compound,paraphrases\n果汁,水果的汁；水果榨的汁\n", "lists='；'"),
        ("compound,Reference A,Reference B\na b,b of a,b for a\n", "in 'Reference A', 'Reference B', give"),
        ("compound,head\ndog bed,sofa\n", "ignored the modifier or head of 1 compound"),
    ],
    ids=["padding", "unnamed", "brackets", "Chinese semicolon", "lettered", "head"],
)
def test_what_may_not_be_meant_gets_a_warning(content, warning):
    [found] = load_compounds(written("t.csv", content)).warnings
    assert warning in found


def test_a_head_may_come_first_and_a_grand_total_may_be_a_compound():
    items = load_compounds(written("t.csv", "compound,head\nattorney general,attorney\ngrand total,\n")).items
    assert [item.meta["head"] for item in items] == ["attorney", "total"]


def test_json_in_another_shape_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="orient='records'"):
        load_compounds(written("t.json", '{"compound": {"0": "a b"}, "paraphrase": {"0": "b of a"}}'))


def test_a_pandas_array_that_was_printed_with_a_loss_is_refused():
    cell = "<ArrowStringArray>\n['oil that's good', 'oil']\nLength: 2, dtype: str"
    with pytest.raises(InputError, match=r"line 2: .* use \.apply\(list\)"):
        load_compounds(write_csv("t.csv", [("olive oil", cell)]))


def test_a_table_in_a_txt_file_is_never_taken_for_a_list():
    semeval = (FILES / "semeval-no-header.txt").read_text()
    assert load_compounds(written("t.txt", f"# Gold\n{semeval}")).hash == load_compounds(FILES / "two-right.csv").hash
    with pytest.raises(InputError, match="no header row"):
        load_compounds(written("t.txt", f"My gold\n{semeval}"))
