"""References for convolutions, pools and upsampling."""

from collections.abc import Callable

import torch
from cases import Cases, random
from torch import Tensor, nn
from torch.nn import functional

cases = Cases("convolution")


def channels_last(name: str, shape: tuple[int, ...], function: Callable[[Tensor], Tensor]) -> None:
    with cases.case(name) as case:
        for module in function.modules() if isinstance(function, nn.Module) else []:
            if getattr(module, "weight", None) is not None:
                case.parameter("conv/W", module.weight, lambda w: w.permute(*range(2, w.ndim), 1, 0))
            if getattr(module, "bias", None) is not None:
                case.parameter("conv/b", module.bias)
        y = function(case.input("x", random(*shape)).movedim(-1, 1))
        case.output(y.movedim(1, -1))


image = (2, 5, 4, 2)
signal = (2, 9, 2)
channels_last("default", image, nn.Conv2d(2, 3, 3, padding=1))
channels_last("rectangular", image, nn.Conv2d(2, 3, (3, 2), stride=(2, 1), padding=(2, 0), dilation=(1, 2), bias=False))
channels_last("same", image, nn.Sequential(nn.ZeroPad2d((0, 1, 1, 1)), nn.Conv2d(2, 3, 3, stride=2)))
channels_last("lopsided", image, nn.Sequential(nn.ZeroPad2d((0, 1, 2, 0)), nn.Conv2d(2, 3, 2, stride=3)))
channels_last("grouped", (1, 4, 3, 4), nn.Conv2d(4, 6, 2, groups=2))
channels_last("depthwise", (1, 4, 3, 11), nn.Conv2d(11, 11, 3, stride=2, padding=1, groups=11))
channels_last("causal", signal, nn.Sequential(nn.ZeroPad1d((4, 0)), nn.Conv1d(2, 3, 3, dilation=2)))
channels_last("strided_1d", signal, nn.Conv1d(2, 3, 4, stride=2, padding=2))
channels_last("transposed", (2, 3, 2, 2), nn.ConvTranspose2d(2, 3, 3, stride=2, padding=1, output_padding=1))
channels_last("transposed_1d", (2, 4, 4), nn.ConvTranspose1d(4, 6, 2, stride=3, dilation=2, groups=2))
channels_last("max_pool", image, nn.MaxPool2d(2))
channels_last("max_pool_overlapping", image, nn.MaxPool2d(3, 2, 1, ceil_mode=True))
channels_last("max_pool_1d", signal, nn.MaxPool1d(2, ceil_mode=True))
channels_last("avg_pool", image, nn.AvgPool2d(3, 2, 1, ceil_mode=True))
channels_last("avg_pool_excluding", image, nn.AvgPool2d((3, 2), 1, 1, count_include_pad=False))
channels_last("global_avg_pool", image, lambda x: x.mean((2, 3)))
channels_last("global_max_pool", signal, lambda x: torch.amax(x, 2))
channels_last("nearest", (2, 3, 2, 2), lambda x: functional.interpolate(x, scale_factor=(2, 3)))
channels_last("bilinear", (2, 3, 2, 2), lambda x: functional.interpolate(x, scale_factor=2, mode="bilinear"))
channels_last("linear", (1, 4, 2), lambda x: functional.interpolate(x, scale_factor=3, mode="linear"))
