"""How the probe introduces itself, and the sentences, tables and figures of its findings."""

import numpy as np

from harness import About, Findings

EDITS = {
    "replace": "both words are replaced by synonyms",
    "insert": "an adjective is put between the two words",
    "repeat": "one of the words is repeated",
    "delete": "one of the words is deleted",
    "swap": "the two words change places",
}
FIGURES = {
    "shift": ("How far each edit moves a compound at each layer", "Mean shift", "Each line is one edit."),
    "minus_control": (
        "How much further a compound moves than its control",
        "Mean shift minus the control's",
        "Above 0, the edit moves real compounds further than random pairs of their words.",
    ),
    "spearman": (
        "How the shifts agree with the ratings at each layer",
        "Spearman's correlation",
        "Below 0, the edit moves idiomatic compounds further than literal ones.",
    ),
}
"""For each list that `summary` gives: its figure's title, axis and description."""
ABOUT = About(
    title="Editing a compound and watching its vector move",
    summary=(
        "The probe inserts, repeats, deletes, swaps or replaces a compound's words, and measures how far the "
        "phrase's vector moves at each layer. If a model treats idioms as wholes, they move further than literal "
        "compounds."
    ),
    example="“Red herring” should lose more in becoming “crimson sardine” than “bus driver” in “coach operator”.",
    citation=(
        "Garcia, Vieira, Scarton, Idiart & Villavicencio 2021, Probing for idiomaticity in vector space models (EACL)"
    ),
    items="compounds",
    claims={f"{edit}_spearman": f"move further for idioms when {how}" for edit, how in EDITS.items()},
    scores={
        f"{edit}_spearman": (
            edit.title(),
            "Spearman's correlation (-1 to 1) between how literal a compound is rated and how far its vector "
            f"moves, on average over the layers, when {how}. Lower is better, since idioms should move further.",
        )
        for edit, how in EDITS.items()
    },
)


def present(findings: Findings) -> Findings:
    shown, edits = Findings(), findings.details["edits"]
    shown.text += [
        "A shift is 1 minus the cosine between a phrase's vector before and after an edit.",
        "The control makes the same edit to two random pairs, each of which keeps one of the compound's words. "
        "What holds for the control too comes from the single words, and not from the compound.",
    ]
    columns = {
        "Edit": " ".join(f"{edit.title()}: {how}." for edit, how in EDITS.items()),
        "Shift": "This is the compounds' mean shift, averaged over the layers.",
        "Control's shift": "This is the same for the random pairs.",
        "Difference": "This is the shift minus the control's. Above 0, real compounds move further.",
        "Interval from": "This is the lower end of the difference's 95% interval over the compounds.",
        "Interval to": "This is the upper end of that interval.",
        "Correlation": "This is Spearman's correlation of the shift with the rating of how literal a compound is.",
        "Control's correlation": "This is the correlation of the control's shift with the same ratings.",
    }
    rows = [
        [
            edit.title(),
            float(np.mean(own["shift"])),
            float(np.mean(own["control_shift"])) if own["above_control"] else None,
            *((own["above_control"] or {}).get(key) for key in ("value", "low", "high")),
            findings.scores[f"{edit}_spearman"].value,
            (own["control_spearman"] or {}).get("value"),
        ]
        for edit, own in edits.items()
    ]
    shown.table("How far each edit moves a compound, against the control", list(columns), rows, columns)
    for key, (title, axis, text) in FIGURES.items():
        points = {edit: {at: y for at, y in enumerate(own[key]) if y is not None} for edit, own in edits.items()}
        if series := {edit.title(): (list(own), list(own.values())) for edit, own in points.items() if own}:
            description = f"{text} Layer 0 is the embedding layer."
            shown.figure("lines", title, "Layer", axis, series=series, description=description)
    return shown
