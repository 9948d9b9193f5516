"""Texts as a pretrained encoder sees them."""

import numpy as np
import pandas as pd
import torch
from image_networks import cached
from transformers import AutoModel, AutoTokenizer

from hgr_plugins.datasets import data_directory

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@cached
def sentences(texts: list[str]) -> np.ndarray:
    tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    parts = []
    for start in range(0, len(texts), 64):
        some = texts[start : start + 64]
        tokens = tokenizer(some, padding=True, truncation=True, max_length=64, return_tensors="pt")
        with torch.no_grad():
            parts.append((encoder(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1))
    return torch.nn.functional.normalize(torch.cat(parts)).numpy()


def reviews() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return 1,000 of Amazon's reviews for each of five kinds of product, their sentiment, and the kind."""
    table = pd.read_csv(data_directory() / "amazon5.csv.gz").groupby("domain").sample(1000, random_state=0)
    return sentences(list(table["text"])), table["label"].to_numpy(), table["domain"].to_numpy(str)


def toxic_posts(data_dir: str | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return 7,000 of HateXplain, which are toxic, and which are about a race, religion or orientation."""
    posts = pd.read_csv(data_directory(data_dir) / "hatexplain.csv.gz", keep_default_na=False)
    posts = posts.sample(7000, random_state=0)
    nobody = {"Race": "No_race", "Religion": "Nonreligious", "Sexual Orientation": "No_orientation"}
    about = posts[list(nobody)].ne(nobody).any(axis=1).to_numpy()
    return sentences(list(posts["comment"])), (posts["label"] != "normal").to_numpy(int), about
