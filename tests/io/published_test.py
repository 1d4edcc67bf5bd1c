"""The examples agree with Python on published weights, which this downloads.

Usage: published_test.py CLASSIFY_IMAGE FINE_TUNE EMBED_TOKENS
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from checks import require_close
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer

RESNET = "timm/resnet18.a1_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def picture(pattern, height, width, random):
    """Stripes or rings in two random colours, with noise."""
    y, x = np.mgrid[:height, :width]
    distance = x + random.uniform(-1, 1) * y if pattern == "stripes" else np.hypot(x - width / 2, y - height / 2)
    wave = np.sin(distance / random.uniform(3, 8))[..., None] > 0
    colours = np.where(wave, random.uniform(0, 110, 3), random.uniform(145, 255, 3))
    return Image.fromarray((colours + random.normal(0, 12, colours.shape)).clip(0, 255).astype(np.uint8))


def resnet(weights, classes):
    model = timm.create_model("resnet18.a1_in1k", num_classes=classes)
    model.load_state_dict(load_file(weights), strict=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return lambda path: model.eval()(prepare(Image.open(path).convert("RGB"))[None]).numpy()


def check_classifier(program, weights, folder):
    predict = resnet(weights, 1000)
    names = folder / "names.txt"
    names.write_text("".join(f"class {index}\n" for index in range(1000)))
    random = np.random.default_rng(0)
    for name, height, width in [("wide.png", 375, 500), ("tall.jpg", 640, 427), ("small.png", 90, 131)]:
        picture("rings", height, width, random).save(folder / name)
        printed = subprocess.check_output([program, weights, folder / name, names, folder / "logits.npy"], text=True)
        expected = predict(folder / name)
        print(f"{name}: off by {require_close(name, np.load(folder / 'logits.npy'), expected):.1e}")
        assert printed.splitlines()[0].endswith(f"class {expected.argmax()}")


def check_fine_tuning(program, weights, folder):
    patterns = ["rings", "stripes"]
    random = np.random.default_rng(1)
    for pattern in patterns:
        (folder / "data" / pattern).mkdir(parents=True)
        for index in range(6):
            picture(pattern, 240, 260, random).save(folder / "data" / pattern / f"{index}.jpg")
    subprocess.run([program, weights, folder / "data", folder / "tuned.safetensors"], check=True)

    before, after = load_file(weights), load_file(folder / "tuned.safetensors")
    assert torch.equal(before["layer3.1.conv2.weight"], after["layer3.1.conv2.weight"])
    assert not torch.equal(before["layer4.1.conv2.weight"], after["layer4.1.conv2.weight"])
    predict = resnet(folder / "tuned.safetensors", len(patterns))
    for label, pattern in 4 * list(enumerate(patterns)):
        picture(pattern, 240, 260, random).save(folder / "unseen.jpg")
        assert predict(folder / "unseen.jpg").argmax() == label
    print("timm classifies 8 unseen pictures rightly with the fine-tuned weights")


def check_embeddings(program, folder):
    weights = hf_hub_download(MINILM, "model.safetensors")
    tokenizer, model = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM).eval()
    long = "A tenon is cut to fit its mortise, so that the joint holds without nails. " * 9
    for sentences in (["The cat sleeps.", "A kitten is taking a nap on the sofa.", "Tax", long], ["Just one."]):
        tokens = tokenizer(sentences, padding=True, return_tensors="pt")
        np.savez(folder / "tokens.npz", **{name: values.numpy() for name, values in tokens.items()})
        subprocess.run([program, weights, folder / "tokens.npz", folder / "embeddings.npy"], check=True)
        mask = tokens["attention_mask"][..., None]
        means = (model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)
        error = require_close(
            "embeddings", np.load(folder / "embeddings.npy"), torch.nn.functional.normalize(means).numpy()
        )
        print(f"tokens {list(mask.shape[:2])}: off by {error:.1e}")


@torch.no_grad()
def main(classify_image, fine_tune, embed_tokens):
    weights = hf_hub_download(RESNET, "model.safetensors")
    with tempfile.TemporaryDirectory() as folder:
        check_classifier(classify_image, weights, Path(folder))
        check_fine_tuning(fine_tune, weights, Path(folder))
        check_embeddings(embed_tokens, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
