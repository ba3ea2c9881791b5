"""The same photos in each format, written by that format's usual library where it has one."""

import csv
import json
import zipfile
from typing import NamedTuple
from xml.sax.saxutils import escape

from aspects_db.sandbox import Generated

BY = "http://creativecommons.org/licenses/by/2.0/"


class Shot(NamedTuple):
    id: str
    jpeg: bytes
    tags: list[str]
    captions: list[str]


def generated(counts, start=1):
    pairs = [pair for pair, count in counts.items() for _ in range(count)]
    return [
        Shot(str(number), Generated(number).jpeg(), [pair], [f"A {pair} sleeps.", "It rains."])
        for number, pair in enumerate(pairs, start)
    ]


def flickr8k(folder, count=None):
    with (folder / "photos.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))[:count]
    return [
        Shot(
            row["id"],
            (folder / row["file"]).read_bytes(),
            row["tags"].split(", "),
            [f"{one} ." for one in row["caption"].removesuffix(" .").split(" . ")],
        )
        for row in rows
    ]


def _loose(folder, shots):
    folder.mkdir(parents=True, exist_ok=True)
    for shot in shots:
        (folder / f"{shot.id}.jpg").write_bytes(shot.jpeg)
    return folder


def _in_shards(shots, size):
    return enumerate(shots[start : start + size] for start in range(0, len(shots), size))


# Each writer fills a folder, and returns the arguments of `import`.


def table(folder, shots, column="tags"):
    _loose(folder / "images", shots)
    with (folder / "photos.csv").open("w", newline="") as file:
        rows = (
            [
                one.id,
                f"images/{one.id}.jpg",
                ",".join(one.tags) if column == "tags" else one.captions,
            ]
            for one in shots
        )
        csv.writer(file).writerows([["id", "file", column], *rows])
    return [folder / "photos.csv", *["--text-column", column] * (column != "tags")]


def parquet(folder, shots, size=1000):
    import datasets

    datasets.disable_progress_bars()
    for number, part in _in_shards(shots, size):
        columns = {
            "id": [one.id for one in part],
            "image": [{"bytes": one.jpeg, "path": "image.jpg"} for one in part],
            "sentences": [one.captions for one in part],
        }
        data = datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image())
        data.to_parquet(folder / "data" / f"train-{number:05}.parquet")
    return [folder, "--text-column", "sentences"]


def webdataset(folder, shots, size=1000, ending="tar"):
    from webdataset import TarWriter

    folder.mkdir(parents=True, exist_ok=True)
    for number, part in _in_shards(shots, size):
        with TarWriter(str(folder / f"{number:05}.{ending}")) as shard:
            for key, one in enumerate(part):
                text = "\n".join(one.captions)
                shard.write(
                    {"__key__": f"{key:09}", "jpg": one.jpeg, "txt": text, "json": {"id": one.id}}
                )
    return [folder, "--format", "webdataset"]


def coco(folder, shots):
    content = {
        "annotations": [
            {"id": number, "image_id": int(one.id), "caption": text}
            for number, (one, text) in enumerate(
                (one, text) for one in shots for text in one.captions
            )
        ],
        "images": [
            {"id": int(one.id), "file_name": f"{one.id}.jpg", "license": 1} for one in shots
        ],
        "licenses": [{"id": 1, "name": "Attribution License", "url": BY}],
    }
    images = _loose(folder / "train", shots)
    (folder / "captions.json").write_text(json.dumps(content))
    return [folder / "captions.json", "--format", "coco", "--image-root", images]


def visual_genome(folder, shots):
    def objects(shot):
        return [{"attributes": [a], "names": [n]} for a, n in map(str.split, shot.tags)]

    _loose(folder / "VG_100K_2", shots)
    labels = [{"image_id": int(one.id), "attributes": objects(one)} for one in shots]
    images = [
        {
            "image_id": int(one.id),
            "url": f"http://127.0.0.1/VG_100K_2/{one.id}.jpg",
            "coco_id": None,
        }
        for one in shots
    ]
    (folder / "attributes.json").write_text(json.dumps(labels))
    (folder / "image_data.json").write_text(json.dumps(images))
    return [folder / "attributes.json", "--format", "visual-genome", "--image-root", folder]


def xmp(keywords=(), more=""):
    items = "".join(f"<rdf:li>{escape(word)}</rdf:li>" for word in keywords)
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>{more}"
        '</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def own_photos(folder, shots):
    _loose(folder, shots)
    for one in shots:
        (folder / f"{one.id}.xmp").write_bytes(xmp(one.tags))
    return [folder]


def flickr_export(folder, shots, changes=None):
    """`changes` has other values for some photos' JSON, by id."""
    folder.mkdir(parents=True, exist_ok=True)
    with (
        zipfile.ZipFile(folder / "721_abc_part1.zip", "w", zipfile.ZIP_DEFLATED) as records,
        zipfile.ZipFile(folder / "data-download-1.zip", "w") as media,
    ):
        records.writestr("albums.json", "{}")
        for one in shots:
            said = {
                "id": one.id,
                "name": "",
                "privacy": "public",
                "license": "Attribution License",
                "photopage": f"https://www.flickr.com/photos/12@N00/{one.id}/",
                "tags": [{"tag": tag} for tag in one.tags],
            } | (changes or {}).get(one.id, {})
            records.writestr(f"photo_{one.id}.json", json.dumps(said))
            if name := said.get("file", f"a-title_{one.id}_o.jpg"):
                media.writestr(name, one.jpeg)
    return [folder]


CAPTIONED = {"parquet": parquet, "webdataset": webdataset, "coco": coco}
TAGGED = {"visual-genome": visual_genome, "folder": own_photos, "flickr-export": flickr_export}
