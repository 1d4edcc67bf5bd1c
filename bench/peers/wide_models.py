"""The models of wide.cpp, as PyTorch modules."""

import torch
from torch import Tensor, nn


def odd_mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(123, 300), nn.ELU(), nn.Linear(300, 77), nn.Softplus(), nn.Linear(77, 10))


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, width: int, filters: int, stride: int) -> None:
        super().__init__()
        self.adds = stride == 1
        self.body = nn.Sequential(
            nn.Conv2d(inputs, width, 1, bias=False), nn.BatchNorm2d(width), nn.SiLU(),
            nn.Conv2d(width, width, 3, stride, 1, groups=width, bias=False), nn.BatchNorm2d(width), nn.SiLU(),
            nn.Conv2d(width, filters, 1, bias=False), nn.BatchNorm2d(filters),
        )  # fmt: skip

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.adds else self.body(x)


def mobile() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 24, 3, 2, 1), nn.SiLU(),
        InvertedResidual(24, 96, 24, 1), InvertedResidual(24, 144, 40, 2), InvertedResidual(40, 240, 40, 1),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(40, 10),
    )  # fmt: skip


class Unet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.Conv2d(1, 12, 5, 1, 2), nn.LeakyReLU(), nn.Conv2d(12, 20, 3, 1, 1), nn.GroupNorm(4, 20), nn.ReLU()
        )
        self.coarse = nn.Sequential(
            nn.AvgPool2d(2), nn.Conv2d(20, 40, 3, 1, 1, groups=4), nn.ReLU(), nn.Conv2d(40, 56, 3, 2, 1), nn.ReLU(),
            nn.ConvTranspose2d(56, 28, 2, 2), nn.ReLU(), nn.Upsample(scale_factor=2),
        )  # fmt: skip
        self.head = nn.Conv2d(48, 10, 3, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        return self.head(torch.cat([fine, self.coarse(fine)], 1)).mean((2, 3))


def causal(inputs: int, kernel: int, dilation: int) -> nn.Module:
    padding = nn.ConstantPad1d(((kernel - 1) * dilation, 0), 0)
    return nn.Sequential(padding, nn.Conv1d(inputs, 72, kernel, dilation=dilation))


class Tcn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.a, self.b, self.c = causal(20, 5, 1), causal(72, 3, 2), causal(72, 3, 4)
        self.fc = nn.Linear(72, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = self.a(x).relu()
        x = x + self.b(x).tanh()
        return self.fc((x + self.c(x).tanh()).mean(2))


class BiGru(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.a = nn.GRU(50, 100, batch_first=True, bidirectional=True)
        self.b = nn.GRU(200, 60, batch_first=True)
        self.fc = nn.Linear(60, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc(self.b(self.a(x)[0])[0][:, -1])


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(96, 4, 250, 0.0, batch_first=True, norm_first=True) for _ in range(3)
        )
        self.fc = nn.Linear(96, 10)
        self.mask = nn.Transformer.generate_square_subsequent_mask(100)

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = block(x, self.mask, is_causal=True)
        return self.fc(x[:, -1])
