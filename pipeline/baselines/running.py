"""The baselines stage: train on a release, and write results.json."""

import json
from pathlib import Path
from typing import Any

from aspects_db.errors import BadInput
from aspects_db.pipeline.baselines.metrics import aspect_f1, polarity_accuracy
from aspects_db.pipeline.baselines.models import expected_aspect_f1, logistic_score
from aspects_db.pipeline.features.extraction import HISTOGRAM, extract_features
from aspects_db.pipeline.release.format import read_release
from aspects_db.progress import Progress, silent
from aspects_db.workspace import write_atomically

Results = dict[str, Any]


def run_baselines(
    release: Path, out: Path, features: str = HISTOGRAM, progress: Progress = silent
) -> Results:
    folder = read_release(release)
    images = folder.manifest
    train, test = (images[images["split"] == name] for name in ("train", "test"))
    if train.empty or test.empty:
        raise BadInput(f"{release} needs both train and test images. See release.splits.")
    vectors = extract_features(features, folder.files, progress)

    has_zero_shot = (images["zero_shot_split"] == "test").any()
    models: dict[str, dict[str, float | None]] = {
        "statistical": {
            "aspect_f1": expected_aspect_f1(train, test),
            "polarity_accuracy": 0.5,  # every cell is balanced
            "zero_shot_accuracy": 0.5 if has_zero_shot else None,
        }
    }
    variants: dict[str, list[str]] = {"noun_agnostic": [], "noun_specific": ["noun"]}
    for done, (name, by) in enumerate(variants.items()):
        progress("Training baselines", done, len(variants))
        polarity = "polarity", [*by, "aspect"], polarity_accuracy
        models[f"logistic_{name}"] = {
            "aspect_f1": logistic_score(images, vectors, "split", "aspect", by, aspect_f1),
            "polarity_accuracy": logistic_score(images, vectors, "split", *polarity),
            "zero_shot_accuracy": logistic_score(images, vectors, "zero_shot_split", *polarity),
        }
    progress("Training baselines", len(variants), len(variants))
    results = {"release": folder.record.name, "features": features, "models": models}
    write_atomically(out / "results.json", json.dumps(results, indent=2).encode())
    return results
