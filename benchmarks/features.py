"""Feature extraction against a timm DataLoader loop, on the same photos in the same run.

python -m benchmarks.features FOLDER [--model NAME] [--images N]
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from aspects_db.cli.terminal import print_table
from aspects_db.pipeline.features import Features, extract_features


class Photos(Dataset[Any]):
    def __init__(self, files: list[Path], transform: Any) -> None:
        self.files, self.transform = files, transform

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        return self.transform(Image.open(self.files[index]).convert("RGB"))


def timm_loop(name: str, files: list[Path]) -> Features:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval().to(device)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    loader = DataLoader(Photos(files, transform), batch_size=32, num_workers=os.cpu_count() or 1)
    with torch.inference_mode():
        return torch.cat([model(batch.to(device)).cpu() for batch in loader]).numpy()


def timed(work: Callable[[], Features]) -> tuple[Features, float, float]:
    started, cpu = time.perf_counter(), sum(os.times()[:4])
    return work(), time.perf_counter() - started, sum(os.times()[:4]) - cpu


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="timm/resnet18.a1_in1k")
@click.option("--images", default=1000)
def main(folder: Path, model: str, images: int) -> None:
    files = sorted(folder.rglob("*.jpg"))[:images]
    timm_loop(model, files[:2])  # so that neither pays for the download or the imports
    for file in files:
        file.read_bytes()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ASPECTS_DB_CACHE_URL"] = cache
        runs = {
            "timm DataLoader loop": timed(lambda: timm_loop(model, files)),
            "extract_features": timed(lambda: extract_features(model, files)),
            "the same, cached": timed(lambda: extract_features(model, files)),
        }
    theirs, their_seconds, _ = runs["timm DataLoader loop"]
    ours, our_seconds, _ = runs["extract_features"]
    cosines = torch.cosine_similarity(torch.tensor(ours), torch.tensor(theirs)).numpy()
    print_table(
        [f"{model}, {len(files):,} photos", "seconds", "CPU seconds", "photos a second"],
        [[name, wall, cpu, round(len(files) / wall)] for name, (_, wall, cpu) in runs.items()],
    )
    click.echo(f"\nSpeed against the loop: {their_seconds / our_seconds:.2f}x (target 1x or more)")
    click.echo(f"Least cosine: {np.min(cosines):.5f} (target 0.999 or more)")
    click.echo(f"Cached rerun: {runs['the same, cached'][1] / our_seconds:.2%} (target under 2%)")


if __name__ == "__main__":
    main()
