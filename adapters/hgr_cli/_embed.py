"""``hgr embed``: a folder of images as the file that DomainBed's ``Embeddings`` reads."""

import shutil
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.utils import gen_batches
from tqdm import tqdm

from hgr_plugins._utils import check_count
from hgr_plugins._utils.images import list_images, open_image
from hgr_plugins.audit import write_together

_BATCH = 32  # images; it only affects speed and memory
_CHUNK = 256  # images whose features are cached in one file, so that an interrupted run can resume
_CACHE_VERSION = 2  # raise it when an image's features change, so that old chunks are not reused


def embed(folder: Path, model: str, size: int | None, output: Path) -> int:
    """Write the images' features, classes and domains. Return the exit status."""
    if output.suffix != ".npz" or output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"--output must be an .npz file in a folder that exists; got {output}.")
    if size is not None:
        check_count(size, "--size", 1)
    images = list_images(folder)
    arrays: dict[str, Any] = {key: images[key].to_numpy(str) for key in ("y", "domain")}
    arrays["path"] = np.array([path.relative_to(folder).as_posix() for path in images["path"]])
    unfinished = output.with_name(f"{output.name}.unfinished")
    x = _features(list(images["path"]), model, size, unfinished)
    np.savez(content := BytesIO(), x=x, model=model, **arrays)
    write_together(output.parent, {output.name: content.getvalue()})
    shutil.rmtree(unfinished)
    print(f"Wrote {output}: {len(x)} images of {x.shape[1]} features.")
    print(images.groupby(["domain", "y"]).size().unstack(fill_value=0).rename_axis(columns="class"))
    return 0


def _features(paths: list[Path], name: str, size: int | None, unfinished: Path) -> np.ndarray:
    """Encode the images. Reuse an interrupted run's chunk if its model, size and files are unchanged."""
    encode, chunks = _encoder(name, size), []
    with tqdm(total=len(paths), unit="image") as progress:
        for chunk in (paths[rows] for rows in gen_batches(len(paths), _CHUNK)):
            stamps = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in chunk]
            file = unfinished / f"{joblib.hash((_CACHE_VERSION, name, size, stamps))}.npy"
            if not file.exists():
                x = np.concatenate([encode(chunk[rows]) for rows in gen_batches(len(chunk), _BATCH)])
                np.save(content := BytesIO(), x)
                write_together(unfinished, {file.name: content.getvalue()})
            chunks.append(np.load(file))
            progress.update(len(chunk))
    return np.concatenate(chunks)


def _encoder(name: str, size: int | None) -> Callable[[list[Path]], np.ndarray]:
    """Return a function from image files to their features under a pretrained timm model."""
    try:
        import timm
        import torch
    except ImportError as error:
        raise ValueError(
            f"hgr embed needs {error.name}. In the clone, run: pip install '.[domainbed]'"
        ) from error
    device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        network: Any = timm.create_model(name, pretrained=True, num_classes=0)
        if size and network.pretrained_cfg.get("fixed_input_size"):  # a transformer is built for one size
            network = timm.create_model(name, pretrained=True, num_classes=0, img_size=size)
    except (OSError, RuntimeError) as error:
        raise ValueError(f"--model {name} cannot be loaded: {error}") from error
    network.to(device).eval()
    settings = timm.data.resolve_model_data_config(network, {"img_size": size})
    # timm would crop the edges off. DomainBed too squeezes the whole image into the square.
    prepare = timm.data.create_transform(**settings | {"crop_mode": "squash", "crop_pct": 1.0})

    @torch.no_grad()
    def encode(paths: list[Path]) -> np.ndarray:
        batch = torch.stack([prepare(open_image(path)) for path in paths])
        try:
            return network(batch.to(device)).cpu().numpy()
        except (AssertionError, RuntimeError) as error:
            raise ValueError(f"--model {name} fails at --size {batch.shape[-1]}: {error}") from error

    return encode
