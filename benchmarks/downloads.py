"""`aspects-db build` against img2dataset, on the same generated JPEGs from one loopback server.

python -m benchmarks.downloads [--images N] [--delay SECONDS] [--img2dataset PATH]
"""

import asyncio
import io
import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pyarrow.parquet
from PIL import Image, ImageChops

from aspects_db.cli.terminal import print_table
from aspects_db.sandbox import Generated

RIVAL = "img2dataset==1.47.0"
RIVAL_MODES = {
    "decoding": {"skip_reencode": True},  # like work: it decodes, and keeps the bytes as they came
    "not decoding": {"disable_all_reencoding": True},
    "decoding and re-encoding": {},  # its default
}
SIZE = (500, 375)  # what Flickr serves at the default crawl.image_size
SPEC = """
[nouns]
animals = ["dog"]

[aspects.age]
left = ["young"]
right = ["old"]

[thesaurus]
rounds = 0

[crawl]
downloads_per_second = 1000000

[filters]
pair_min = 1
polarity_min = 1
noun_min_images = 1
noun_min_aspects = 1
aspect_min = 1
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float


class Server:
    """Serves /N.jpg from memory, with no thread for a connection.

    img2dataset connects afresh for each image, so a threaded server would flatter us.
    """

    def __init__(self, jpegs: list[bytes], delay: float) -> None:
        self._jpegs, self._delay = jpegs, delay
        loop = asyncio.new_event_loop()
        self._server = loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        )
        port = self._server.sockets[0].getsockname()[1]
        self.urls = [f"http://127.0.0.1:{port}/{number}.jpg" for number in range(len(jpegs))]
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while request := await reader.readuntil(b"\r\n\r\n"):
                jpeg = self._jpegs[int(request[len(b"GET /") : request.index(b".jpg")])]
                await asyncio.sleep(self._delay)
                head = b"HTTP/1.1 200 OK\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                writer.write(head % len(jpeg) + jpeg)
        writer.close()


def generate(count: int) -> list[bytes]:
    """Sandbox pictures, which are no duplicates of each other, enlarged and given a grain."""
    noise = np.random.default_rng(0).normal(128, 10.5, SIZE[::-1]).astype(np.uint8)
    grain = Image.fromarray(noise).convert("RGB")

    def draw(number: int) -> bytes:
        picture = Image.open(io.BytesIO(Generated(number).jpeg()))
        output = io.BytesIO()
        picture = picture.resize(SIZE, Image.Resampling.NEAREST)
        ImageChops.add(picture, grain, offset=-128).save(output, "JPEG", quality=80)
        return output.getvalue()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(draw, range(count)))


def run(*command: object, **settings: str) -> Timing:
    before = os.times()
    done = subprocess.run(
        list(map(str, command)), env=os.environ | settings, capture_output=True, text=True
    )
    after = os.times()
    if done.returncode:
        raise click.ClickException(f"{' '.join(done.args)} failed:\n{done.stderr}")
    cpu = [one.children_user + one.children_system for one in (before, after)]
    return Timing(after.elapsed - before.elapsed, cpu[1] - cpu[0])


def install_rival(folder: Path) -> Path:
    """It needs an older pandas than ours, and so an environment of its own."""
    uv = [sys.executable, "-m", "uv"]
    run(*uv, "venv", "--python", sys.executable, folder)
    run(*uv, "pip", "install", "--compile-bytecode", "--python", folder / "bin/python", RIVAL)
    return folder / "bin/img2dataset"


def time_rival(program: Path, urls: list[str], folder: Path, mode: str) -> Timing:
    folder.mkdir()
    (folder / "urls.txt").write_text("\n".join(urls))
    processes = os.cpu_count() or 1
    options = {
        "url_list": folder / "urls.txt",
        "output_folder": folder / "out",
        "output_format": "files",
        "processes_count": processes,
        "thread_count": 64,
        "number_sample_per_shard": -(-len(urls) // processes),
        "enable_wandb": False,
        "extract_exif": False,
        "resize_mode": "no",
        **RIVAL_MODES[mode],
    }
    timing = run(
        program,
        *(f"--{name}={value}" for name, value in options.items()),
        NO_ALBUMENTATIONS_UPDATE="1",
        WANDB_MODE="disabled",
        OMP_NUM_THREADS="1",
        OPENBLAS_NUM_THREADS="1",
    )
    shards = [json.loads(path.read_text()) for path in (folder / "out").glob("*_stats.json")]
    check_count("img2dataset", sum(shard["successes"] for shard in shards), len(urls))
    return timing


def time_ours(urls: list[str], folder: Path) -> Timing:
    folder.mkdir()
    spec, table, workspace = folder / "spec.toml", folder / "photos.csv", folder / "workspace"
    spec.write_text(SPEC)
    rows = (f"{n},{('young', 'old')[n % 2]} dog,{url}" for n, url in enumerate(urls))
    table.write_text("\n".join(["id,tags,url", *rows]))
    program = [sys.executable, "-m", "aspects_db", "-w", workspace]
    run(*program, "init", workspace, "--spec", spec)
    run(*program, "import", table)
    run(*program, "approve", "--reviewer", "benchmark", "--accept-pending")
    timing = run(*program, "build", "--name", "timed")
    manifest = pyarrow.parquet.read_metadata(workspace / "releases/timed/manifest.parquet")
    check_count("aspects-db", manifest.num_rows, len(urls))
    return timing


def check_count(program: str, got: int, wanted: int) -> None:
    if got != wanted:
        raise click.ClickException(f"{program} gave {got:,} of {wanted:,} images.")


@click.command(help=__doc__)
@click.option("--images", default=5000, type=click.IntRange(2), show_default=True)
@click.option("--delay", default=0.05, show_default=True, help="Seconds before each reply.")
@click.option(
    "--img2dataset",
    "rival",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help=f"Its program. Default: install {RIVAL} in a temporary environment.",
)
def main(images: int, delay: float, rival: Path | None) -> None:
    jpegs = generate(images - images % 2)  # a release has as many left as right
    urls = Server(jpegs, delay).urls
    with tempfile.TemporaryDirectory() as scratch:
        rival = rival or install_rival(Path(scratch, "environment"))
        # Both first read their code from the disk.
        time_rival(rival, urls[:20], Path(scratch, "warm-rival"), "decoding")
        time_ours(urls[:20], Path(scratch, "warm-ours"))
        ours = time_ours(urls, Path(scratch, "ours"))
        timings = {"aspects-db build": ours} | {
            f"img2dataset, {mode}": time_rival(rival, urls, Path(scratch, mode), mode)
            for mode in RIVAL_MODES
        }
    mean = sum(map(len, jpegs)) / len(jpegs) / 1000
    click.echo(f"{len(jpegs):,} generated JPEGs of {mean:.0f} kB, on {os.cpu_count()} cores.")
    rows = [
        [name, f"{seconds:.1f}", f"{cpu:.1f}", round(len(urls) / seconds), f"{ratio:.2f}x"]
        for name, (seconds, cpu) in timings.items()
        for ratio in [seconds / ours.seconds]
    ]
    print_table(["Command", "Seconds", "Of CPU", "Images a second", "Our speed over it"], rows)


if __name__ == "__main__":
    main()
