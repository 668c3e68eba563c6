"""The plain way to do each job, with the field's libraries: python -m benchmarks.peers JOB ARGUMENT"""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean


def _groups(predictions: str) -> list[tuple[list[str], Sequence[str]]]:
    from harness import load_compounds

    outputs = defaultdict(list)
    with Path(predictions).open(newline="") as file:
        for row in csv.DictReader(file):
            outputs[row["compound"]].append(row["paraphrase"])
    return [(outputs[item.input], item.references) for item in load_compounds("nci").items]


def lexical(predictions: str) -> dict[str, float]:
    """Needs nltk's WordNet data. Each text is tokenized for METEOR once."""
    from nltk import word_tokenize
    from nltk.translate.meteor_score import meteor_score
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rougeL"])
    meteor, rouge = [], []
    for outputs, references in _groups(predictions):
        ours, theirs = ([word_tokenize(t, preserve_line=True) for t in side] for side in (outputs, references))
        meteor.append(fmean(meteor_score(theirs, tokens) for tokens in ours))
        rouge.append(fmean(scorer.score_multi(references, text)["rougeL"].fmeasure for text in outputs))
    return {"meteor": 100 * fmean(meteor), "rouge_l": 100 * fmean(rouge)}


def bertscore(predictions: str) -> dict[str, float]:
    from bert_score import score

    groups = _groups(predictions)
    candidates = [text for outputs, _ in groups for text in outputs]
    references = [list(references) for outputs, references in groups for _ in outputs]
    best = iter(score(candidates, references, model_type="FacebookAI/roberta-large", num_layers=17)[2].tolist())
    return {"bertscore": 100 * fmean(fmean(next(best) for _ in outputs) for outputs, _ in groups)}


def sdk(base_url: str, requests: str = "550", at_once: str = "8") -> dict[str, float]:
    """Requests of the same size as ours. It neither stores nor scores."""
    from concurrent.futures import ThreadPoolExecutor

    from openai import OpenAI

    client = OpenAI(base_url=base_url, api_key="none")
    prompt = "Q: what is the meaning of olive oil?\nA: oil that is made from olives\n\n" * 11

    def ask(seed: int) -> str | None:
        reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}], seed=seed)
        return reply.choices[0].message.content

    with ThreadPoolExecutor(int(at_once)) as pool:
        return {"answers": len(list(pool.map(ask, range(int(requests)))))}


if __name__ == "__main__":
    jobs: dict[str, Callable[..., dict[str, float]]] = {"lexical": lexical, "bertscore": bertscore, "sdk": sdk}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
