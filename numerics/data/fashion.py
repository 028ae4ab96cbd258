"""FashionMNIST (Xiao, Rasul and Vollgraf, 2017), the data of the paper's Fig. 8."""

import os
from pathlib import Path

from numerics.data.reading import Samples, read_dataset
from numerics.errors import InputError

VARIABLE = "MIXDYN_FASHION_MNIST"
DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"
IMAGES = "train-images-idx3-ubyte"


def fashion_mnist() -> Samples:
    """The 60,000 training images as rows of 784 grey levels from 0 to 255, and their ten classes.

    They are read from the folder that the environment variable MIXDYN_FASHION_MNIST names, or
    else from where Debian's package dataset-fashion-mnist puts them.
    """
    folder = Path(os.environ.get(VARIABLE) or DEBIAN_FOLDER)
    for path in (folder / f"{IMAGES}.gz", folder / IMAGES):
        if path.is_file():
            return read_dataset(path)
    raise InputError(
        f"FashionMNIST is not in {folder}. On Debian or Ubuntu, run "
        f"`sudo apt install dataset-fashion-mnist`. Elsewhere, download {IMAGES}.gz and its labels "
        f"from https://github.com/zalandoresearch/fashion-mnist and set {VARIABLE} to their folder."
    )
