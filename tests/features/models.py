"""Tiny untrained models in folders, laid out as the real ones are."""

from importlib.util import find_spec

import pytest

from aspects_db.sandbox import Generated
from tests.support import require

WORDS = ["a", "an", "photo", "of", "young", "new", "old", "small", "tiny", "big", "dog", "cat"]
_TOWER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
_VISION = {**_TOWER, "image_size": 32, "patch_size": 16}


def need_torch():
    require(find_spec("torch") and find_spec("timm"), "needs the models extra")
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    return torch


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ASPECTS_DB_CACHE_URL", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setattr("aspects_db.pipeline.features.names.find_spec", lambda name: None)


def pictures(folder, count, start=0):
    folder.mkdir(exist_ok=True)
    files = [folder / f"{number}.jpg" for number in range(start, start + count)]
    for file in files:
        file.write_bytes(Generated(int(file.stem)).jpeg())
    return files


def save_timm(network, folder, **model_args):
    from timm.models._hub import save_for_hf

    save_for_hf(network, folder, model_args=model_args, safe_serialization=True)
    return str(folder)


def tiny_resnet(folder):
    need_torch()
    import timm

    shape = {"layers": [1, 1, 1, 3], "channels": [4, 4, 8, 16], "zero_init_last": False}
    network = timm.create_model("resnet50", **shape)
    network.pretrained_cfg |= {"input_size": (3, 32, 32), "test_input_size": (3, 32, 32)}
    return save_timm(network, folder, **shape)


def tiny_siglip(folder):
    need_torch()
    import tokenizers
    import transformers

    vocabulary = {word: number for number, word in enumerate(["<pad>", "<unk>", *WORDS])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    text = {**_TOWER, "vocab_size": len(vocabulary), "max_position_embeddings": 8}
    config = transformers.SiglipConfig(text_config=text, vision_config=_VISION)
    transformers.SiglipModel(config).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        model_input_names=["input_ids", "attention_mask"],  # SigLIP takes no token_type_ids
    )
    tokenizer.save_pretrained(folder)
    return str(folder)


def tiny_vit_classifier(folder):
    need_torch()
    import transformers

    transformers.ViTForImageClassification(transformers.ViTConfig(**_VISION)).save_pretrained(
        folder
    )
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return str(folder)
