"""``hgr embed``: a folder of images as the file that DomainBed's ``Embeddings`` reads."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from hgr_plugins._utils.images import list_images, open_image
from hgr_plugins.audit import write_together

_BATCH = 32


def embed(folder: Path, model: str, output: Path) -> int:
    if output.suffix != ".npz" or output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"--output must be an .npz file in a folder that exists; got {output}.")
    images = list_images(folder)
    arrays: dict[str, Any] = {key: images[key].to_numpy(str) for key in ("y", "domain")}
    arrays["path"] = np.array([path.relative_to(folder).as_posix() for path in images["path"]])
    x = _features(list(images["path"]), model)
    np.savez(content := BytesIO(), x=x, model=model, **arrays)
    write_together(output.parent, {output.name: content.getvalue()})
    print(f"Wrote {output}: {len(x)} images of {x.shape[1]} features.")
    print(images.groupby(["domain", "y"]).size().unstack(fill_value=0).rename_axis(columns="class"))
    return 0


def _features(paths: list[Path], name: str) -> np.ndarray:
    try:
        import timm
        import torch
    except ImportError as error:
        raise ValueError(
            f"hgr embed needs {error.name}. In the clone, run: pip install '.[domainbed]'"
        ) from error
    device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        network = timm.create_model(name, pretrained=True, num_classes=0).to(device).eval()
    except (OSError, RuntimeError) as error:
        raise ValueError(f"--model {name} cannot be loaded: {error}") from error
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    parts = []
    with torch.no_grad(), tqdm(total=len(paths), unit="image") as progress:
        for start in range(0, len(paths), _BATCH):
            batch = torch.stack([prepare(open_image(path)) for path in paths[start : start + _BATCH]])
            parts.append(network(batch.to(device)).cpu().numpy())
            progress.update(len(batch))
    return np.concatenate(parts)
