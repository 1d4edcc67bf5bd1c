"""The speed suite's models, as PyTorch modules, and every case that is timed."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import torch
import wide_models
from torch import Tensor, nn


def named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def policy() -> nn.Module:
    return named(fc0=nn.Linear(16, 64), a0=nn.Tanh(), fc1=nn.Linear(64, 64), a1=nn.Tanh(), fc2=nn.Linear(64, 4))


def mlp() -> nn.Module:
    return named(fc0=nn.Linear(784, 256), a0=nn.ReLU(), fc1=nn.Linear(256, 128), a1=nn.ReLU(), fc2=nn.Linear(128, 10))


def cnn() -> nn.Module:
    return named(
        conv0=nn.Conv2d(1, 32, 3, padding=1), a0=nn.ReLU(), p0=nn.MaxPool2d(2),
        conv1=nn.Conv2d(32, 64, 3, padding=1), a1=nn.ReLU(), p1=nn.MaxPool2d(2),
        flat=nn.Flatten(), fc0=nn.Linear(3136, 128), a2=nn.ReLU(), fc1=nn.Linear(128, 10),
    )  # fmt: skip


class LstmClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rnn = nn.LSTM(32, 128, batch_first=True)
        self.fc = nn.Linear(128, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc(self.rnn(x)[0][:, -1])


class Encoder(nn.Module):
    """Post-norm transformer blocks with exact GELU, mean-pooled into ten classes."""

    def __init__(self, depth: int, width: int, heads: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(
            nn.TransformerEncoderLayer(width, heads, 4 * width, 0.0, "gelu", batch_first=True) for _ in range(depth)
        ))  # fmt: skip
        self.fc = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc(self.blocks(x).mean(1))


def conv_bn(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    return named(conv=nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), bn=nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.a = conv_bn(inputs, outputs, 3, stride)
        self.b = conv_bn(outputs, outputs, 3, 1)
        self.skip = nn.Identity() if stride == 1 else conv_bn(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.b(torch.relu(self.a(x))) + self.skip(x))


def resnet(stem: nn.Module, widths: list[int], classes: int) -> nn.Module:
    blocks = nn.Sequential(*(Block(a, b) for a, b in zip([widths[0], *widths], widths, strict=False)))
    return named(
        stem=stem, blocks=blocks, pool=nn.AdaptiveAvgPool2d(1), flat=nn.Flatten(), fc=nn.Linear(widths[-1], classes)
    )


def resnet18() -> nn.Module:
    stem = nn.Sequential(conv_bn(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    return resnet(stem, [64, 64, 128, 128, 256, 256, 512, 512], 1000)


def resnet20() -> nn.Module:
    return resnet(nn.Sequential(conv_bn(3, 16, 3, 1), nn.ReLU()), [16] * 3 + [32] * 3 + [64] * 3, 10)


@dataclass(frozen=True)
class Case:
    """One timed call: a forward pass, or with `loss` a whole Adam step."""

    model: Callable[[], nn.Module]
    shape: tuple[int, ...]
    loss: str | None = None
    dtype: torch.dtype = torch.float32


CASES = {
    "policy_b1": Case(policy, (1, 16)),
    "mlp_b1": Case(mlp, (1, 784)),
    "mlp_b256": Case(mlp, (256, 784)),
    "cnn_b1": Case(cnn, (1, 1, 28, 28)),
    "cnn_b64": Case(cnn, (64, 1, 28, 28)),
    "lstm_b32": Case(LstmClassifier, (32, 64, 32)),
    "resnet18_b1": Case(resnet18, (1, 3, 224, 224)),
    "encoder384_b1": Case(lambda: Encoder(6, 384, 12), (1, 128, 384)),
    "train_policy_b64": Case(policy, (64, 16), "mse"),
    "train_mlp_b128": Case(mlp, (128, 784), "cross_entropy"),
    "train_cnn_b64": Case(cnn, (64, 1, 28, 28), "cross_entropy"),
    "train_lstm_b32": Case(LstmClassifier, (32, 64, 32), "cross_entropy"),
    "train_encoder128_b16": Case(lambda: Encoder(2, 128, 4), (16, 64, 128), "cross_entropy"),
    "train_resnet20_b64": Case(resnet20, (64, 3, 32, 32), "cross_entropy"),
}


def add_wide(
    name: str,
    model: Callable[[], nn.Module],
    shape: tuple[int, ...],
    batches: tuple[int, int],
    dtype: torch.dtype = torch.float32,
) -> None:
    CASES[f"{name}_b{batches[0]}"] = Case(model, (batches[0], *shape), None, dtype)
    CASES[f"train_{name}_b{batches[1]}"] = Case(model, (batches[1], *shape), "cross_entropy", dtype)


add_wide("odd_mlp", wide_models.odd_mlp, (123,), (37, 50))
add_wide("double_mlp", wide_models.odd_mlp, (123,), (37, 50), torch.float64)
add_wide("mobile", wide_models.mobile, (3, 96, 96), (1, 8))
add_wide("unet", wide_models.Unet, (1, 60, 44), (3, 6))
add_wide("tcn", wide_models.Tcn, (20, 200), (3, 12))
add_wide("bigru", wide_models.BiGru, (40, 50), (1, 21))
add_wide("decoder", wide_models.Decoder, (100, 96), (2, 6))
