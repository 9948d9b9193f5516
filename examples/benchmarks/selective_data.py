"""The three tasks of the thesis's section 5.3, read from their publishers' files, and two for a CPU."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.utils.data import Dataset
from tqdm import tqdm

from hgr_plugins.datasets import data_directory, load_adult

ADULT_TEST_ROWS = 16_281


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    d: np.ndarray


def adult(data_dir: str | None) -> tuple[Split, Split]:
    """The publishers' split, with only the first 50 women of high income kept for training."""
    X, income = load_adult(data_dir)
    y, d = (income == ">50K").to_numpy(), X.pop("sex").to_numpy()
    test = np.arange(len(y)) < ADULT_TEST_ROWS
    rare = ~test & y & (d == "Female")
    train = ~test & ~(rare & (rare.cumsum() > 50))
    return Split(X[train], y[train], d[train]), Split(X[test], y[test], d[test])


class Photos(Dataset):
    def __init__(self, files: list[Path]) -> None:
        from torchvision.models import ResNet50_Weights

        self.files, self.transform = files, ResNet50_Weights.IMAGENET1K_V1.transforms()

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> torch.Tensor:
        with Image.open(self.files[index]) as image:
            return self.transform(image.convert("RGB"))


def celeba(data_dir: str | None) -> tuple[Split, Split]:
    """Blond hair by sex, from ``celeba/list_attr_celeba.txt``, ``list_eval_partition.txt`` and the images."""
    folder = data_directory(data_dir) / "celeba"
    table = pd.read_csv(folder / "list_attr_celeba.txt", sep=r"\s+", skiprows=1)
    parts = pd.read_csv(folder / "list_eval_partition.txt", sep=r"\s+", header=None, index_col=0)[1]
    train, test = (
        Split(
            Photos([folder / "img_align_celeba" / name for name in rows.index]),
            (rows["Blond_Hair"] == 1).to_numpy(),
            (rows["Male"] == 1).to_numpy(),
        )
        for rows in (table[parts.loc[table.index] == part] for part in (0, 2))
    )
    return train, test


@torch.no_grad()
def civil_comments(data_dir: str | None, bert: str, device: str) -> tuple[Split, Split]:
    """Toxicity by mention of Christianity, from Kaggle's ``civilcomments/all_data.csv``, through BERT.

    A comment that nobody rated for identities counts as no mention.
    """
    from transformers import AutoModel, AutoTokenizer

    table = pd.read_csv(
        data_directory(data_dir) / "civilcomments" / "all_data.csv",
        usecols=["comment_text", "split", "toxicity", "christian"],
        dtype={"comment_text": str},
        keep_default_na=False,  # "NA" and "" are comments
        na_values={"christian": [""]},
    )
    tokenizer, model = AutoTokenizer.from_pretrained(bert), AutoModel.from_pretrained(bert).to(device).eval()
    features = np.empty((len(table), model.config.hidden_size), np.float32)
    for start in tqdm(range(0, len(table), 256), unit="batch"):
        texts = table["comment_text"].iloc[start : start + 256].tolist()
        tokens = tokenizer(texts, padding=True, truncation=True, max_length=300, return_tensors="pt")
        features[start : start + 256] = model(**tokens.to(device)).last_hidden_state[:, 0].cpu().numpy()
    y, d = ((table[name] >= 0.5).to_numpy() for name in ("toxicity", "christian"))
    train, test = (
        Split(features[rows], y[rows], d[rows]) for rows in (table["split"] == s for s in ("train", "test"))
    )
    return train, test


def halves(*whole: np.ndarray) -> tuple[Split, Split]:
    train = np.random.default_rng(0).random(len(whole[0])) < 0.5
    return Split(*(part[train] for part in whole)), Split(*(part[~train] for part in whole))


def celeba64(data_dir: str | None) -> tuple[Split, Split]:
    """Blond hair by sex, in 10,382 small faces through a frozen ResNet-18."""
    from image_data import packed_images
    from image_networks import backbone_features

    images, file = packed_images("celeba64", data_dir)
    table = pd.DataFrame(file["attributes"] == 1, columns=file["attribute_names"])
    return halves(
        backbone_features("resnet18", 96, np.array(images)), *table[["Blond_Hair", "Male"]].T.values
    )


def hatexplain(data_dir: str | None) -> tuple[Split, Split]:
    from text_data import toxic_posts

    return halves(*toxic_posts(data_dir))
