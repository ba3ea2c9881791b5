"""The user's own embeddings, and `predict` on folders and tables."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from aspects_db import evaluate
from aspects_db.errors import BadInput
from aspects_db.pipeline.baselines.embeddings import read_embeddings
from tests.support import cli


@pytest.fixture
def vectors(released):
    """They tell the side, and nothing of the aspect."""
    noise = np.random.default_rng(0).normal(0, 0.1, (len(released.manifest), 3))
    return (noise + released.manifest[["polarity"]].to_numpy()).astype(np.float32)


def test_embeddings_train_the_rows_and_are_asked_for_again(released, vectors, tmp_path):
    manifest, file, out = released.manifest, tmp_path / "mine.npz", tmp_path / "out"
    np.savez(file, photo_id=manifest["photo_id"].tolist()[::-1], vectors=vectors[::-1])
    flags = ["--embeddings", file, "--models", "logistic_noun_agnostic"]
    assert "(guessing)" in cli("baselines", released.path, "--out", out, *flags).stdout
    results = json.loads((out / "results.json").read_text())
    scores = results["models"]["logistic_noun_agnostic"]
    assert (results["features"], scores["polarity_accuracy"]) == ("mine.npz", 1)
    assert scores["aspect_f1"] < 0.7

    manifest[["photo_id", "noun"]].to_csv(table := tmp_path / "new.csv", index=False)
    assert "trained on mine.npz" in cli("predict", out, table, status=2).stderr
    said = pd.read_csv(io.StringIO(cli("predict", out, table, "--embeddings", file).stdout))
    assert ((said["polarity_score_age"] > 0.5) == (manifest["polarity"] > 0)).all()
    np.save(narrow := tmp_path / "narrow.npy", vectors[:, :2])
    assert "2 dimensions" in cli("predict", out, table, "--embeddings", narrow, status=2).stderr


def test_each_kind_of_file_gives_the_images_vectors(released, vectors, tmp_path):
    table = released.manifest.assign(embedding=list(vectors))
    pd.concat([table[::-1], table[:1].assign(photo_id="other")]).to_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", vectors.astype(float))
    for name in "a.parquet", "a.npy":
        np.testing.assert_equal(read_embeddings(tmp_path / name, released.manifest), vectors)


def test_bad_embeddings_are_refused_by_name(released, vectors, tmp_path):
    ids, file = released.manifest["photo_id"].tolist(), tmp_path / "a.npz"
    for arrays, message in (
        ({"photo_id": ids[1:], "x": vectors[1:]}, f"1 of the 160 images, such as '{ids[0]}'"),
        ({"photo_id": [ids[1], *ids[1:]], "x": vectors}, f"'{ids[1]}' is repeated"),
        ({"photo_id": ids, "x": vectors * [1, np.nan, 1]}, f"of '{ids[0]}' holds NaN"),
        ({"photo_id": np.array(ids, object), "x": vectors}, "Save the ids as text"),
        ({"photo_id": ids, "x": vectors, "y": vectors}, "2 sets of vectors"),
        ({"x": vectors}, "does not have a photo_id"),
    ):
        np.savez(file, **arrays)
        with pytest.raises(BadInput, match=message):
            read_embeddings(file, released.manifest)
    np.save(tmp_path / "short.npy", vectors[1:])
    for name in "cut.npy", "cut.npz", "cut.parquet":
        (tmp_path / name).write_bytes(file.read_bytes()[:50])
    for name in "short.npy", "cut.npy", "cut.npz", "cut.parquet", "absent.npy":
        flags = ["--out", tmp_path / "out", "--embeddings", tmp_path / name]
        assert name in cli("baselines", released.path, *flags, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_predictions_for_a_table_score_as_they_did_on_test(released, out, tmp_path):
    cli("predict", out, released.path / "manifest.parquet", "--out", tmp_path / "said.csv")
    found, results = evaluate(released.path, tmp_path / "said.csv"), (out / "results.json")
    results = json.loads(results.read_text())
    for metric in "aspect_f1", "polarity_accuracy":
        assert found[metric] == results["models"][results["best_on_dev"]][metric]


def test_a_folders_images_get_the_answers_that_each_gets_alone(released, out, tmp_path):
    (tmp_path / "more").mkdir()
    for number, name in enumerate(["=a.JPG", "more/b.jpg", "._a.jpg", "notes.txt"]):
        shutil.copy(released.files[number], tmp_path / name)
    first, second = json.loads(cli("predict", out, tmp_path, "--noun", "cat", "--json").stdout)
    alone = cli("predict", out, tmp_path / "more/b.jpg", "--noun", "cat", "--json").stdout
    best = json.loads(alone)["aspects"][0]
    assert (first["photo_id"], second["photo_id"]) == ("=a.JPG", "more/b.jpg")
    assert second["aspects"][0]["confidence"] == pytest.approx(best["confidence"], abs=1e-4)
    lines = cli("predict", out, tmp_path, "--noun", "cat").stdout.splitlines()
    assert lines[1].startswith("'=a.JPG,cat,")
    assert lines[2].startswith(f"more/b.jpg,cat,{best['aspect']},{best['adjectives'][0]},")


def test_a_bad_table_is_refused_by_line(released, out, tmp_path):
    table, image = tmp_path / "new.csv", released.files[0]
    for text, message in (
        (f"file\n{image}", "has no column 'noun'"),
        (f"file,noun\n{image},dog\n{image},dogs", 'line 3: The models know no noun "dogs"'),
        (f"file,noun\n{image},", "line 2: it has no noun"),
        ("file,noun\nabsent.jpg,dog", "line 2: there is no file 'absent.jpg'"),
        ("file,noun\n", "has no images"),
    ):
        table.write_text(text)
        assert message in cli("predict", out, table, status=2).stderr
    assert "would overwrite" in cli("predict", out, table, "--out", table, status=2).stderr
    assert "with --noun: cat, dog" in cli("predict", out, tmp_path, status=2).stderr
