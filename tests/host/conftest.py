"""These tests import the real ComfyUI into the test's own process."""

import sys

import torch

from tools.server import host_folder

sys.path.insert(0, str(host_folder()))

from comfy.cli_args import args

args.cpu = not torch.cuda.is_available()
args.fp32_unet = True
# On a GPU, convolutions keep 10 bits by default, which is too few for finite differences.
torch.backends.cudnn.allow_tf32 = False
