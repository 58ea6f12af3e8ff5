"""Train one network of a starter prior, going on from the weights in the folder.

Music: vae, then unet; vocoder at any time. A new VAE needs a new UNet. Images: photos.
"""

import argparse
import random
from pathlib import Path

import torch

from . import music, photos
from .corpus import Corpus


def main() -> None:
    trainers = {"vae": music.train_vae, "vocoder": music.train_vocoder, "unet": music.train_unet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=[*trainers, "photos"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, required=True, help="on a CPU, of processor time")
    parser.add_argument(
        "--corpus",
        type=Path,
        default=Path(".dev/corpus"),
        help="where the music is downloaded to, or the folder of photos",
    )
    parser.add_argument("--seed", type=int, default=0, help="change it when you go on training")
    args = parser.parse_args()
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    if args.network == "photos":
        photos.train(args.corpus, args.folder, args.minutes)
    else:
        trainers[args.network](Corpus(args.corpus), args.folder, args.minutes)


if __name__ == "__main__":
    main()
