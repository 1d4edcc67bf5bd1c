"""PyTorch twins of the models in bench/models.hpp and twins.cpp."""

from collections import OrderedDict

import torch
from torch import nn


def chain(**modules):
    return nn.Sequential(OrderedDict(modules))


def perceptron(activation, first, second, third, last):
    return chain(
        fc0=nn.Linear(first, second),
        act0=activation(),
        fc1=nn.Linear(second, third),
        act1=activation(),
        fc2=nn.Linear(third, last),
    )


def cnn():
    return chain(
        conv0=nn.Conv2d(1, 32, 3, padding=1),
        shrink0=nn.Sequential(nn.ReLU(), nn.MaxPool2d(2)),
        conv1=nn.Conv2d(32, 64, 3, padding=1),
        shrink1=nn.Sequential(nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        fc0=nn.Linear(64 * 7 * 7, 128),
        act=nn.ReLU(),
        fc1=nn.Linear(128, 10),
    )


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def lstm():
    last_step = Apply(lambda result: result[0][:, -1])
    return chain(rnn=nn.LSTM(32, 128, batch_first=True), last=last_step, fc=nn.Linear(128, 10))


def encoder(width, heads, depth):
    options = {"dim_feedforward": 4 * width, "dropout": 0.0, "activation": "gelu", "batch_first": True}
    blocks = [nn.TransformerEncoderLayer(width, heads, **options) for _ in range(depth)]
    return chain(blocks=nn.Sequential(*blocks), pool=Apply(lambda x: x.mean(1)), fc=nn.Linear(width, 10))


def conv_bn(channels, filters, size, stride=1):
    conv = nn.Conv2d(channels, filters, size, stride=stride, padding=size // 2, bias=False)
    return chain(conv=conv, bn=nn.BatchNorm2d(filters))


class Residual(nn.Module):
    def __init__(self, channels, filters):
        super().__init__()
        widens = filters != channels
        self.a = conv_bn(channels, filters, 3, 2 if widens else 1)
        self.b = conv_bn(filters, filters, 3)
        self.skip = conv_bn(channels, filters, 1, 2) if widens else nn.Identity()

    def forward(self, x):
        return (self.skip(x) + self.b(self.a(x).relu())).relu()


def resnet(stem, stages, repeats, classes):
    blocks = nn.Sequential()
    channels = stages[0]
    for filters in stages:
        for _ in range(repeats):
            blocks.append(Residual(channels, filters))
            channels = filters
    pool = Apply(lambda x: x.mean((2, 3)))
    return chain(stem=nn.Sequential(*stem), blocks=blocks, pool=pool, fc=nn.Linear(channels, classes))


def resnet18():
    return resnet([conv_bn(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], [64, 128, 256, 512], 2, 1000)


def resnet20():
    return resnet([conv_bn(3, 16, 3), nn.ReLU()], [16, 32, 64], 3, 10)


def image_layers():
    return chain(
        conv=nn.Conv2d(4, 6, (3, 1), padding=(1, 0), groups=2),
        group=nn.GroupNorm(3, 6),
        act=nn.PReLU(6),
        up=nn.ConvTranspose2d(6, 4, (2, 3), stride=2, groups=2),
        flat=nn.Flatten(),
        bn=nn.BatchNorm1d(4 * 10 * 7),
        fc=nn.Linear(4 * 10 * 7, 5),
    )


def token_layers():
    return chain(
        emb=nn.Embedding(11, 6),
        gru=nn.GRU(6, 5, batch_first=True, bidirectional=True),
        gru_outputs=Apply(lambda result: result[0]),
        lstm=nn.LSTM(10, 4, batch_first=True, bidirectional=True),
        lstm_outputs=Apply(lambda result: result[0]),
        rms=nn.RMSNorm(8),
        channels_first=Apply(lambda x: x.transpose(1, 2)),
        conv=nn.Conv1d(8, 3, 3, padding=1),
        up=nn.ConvTranspose1d(3, 5, 2),
        flat=nn.Flatten(),
        fc=nn.Linear(5 * 8, 2),
    )


def normal(*shape):
    return lambda: torch.randn(3, *shape)


# Each name gives the model, and a batch of inputs for it.
MODELS = {
    "policy": (lambda: perceptron(nn.Tanh, 16, 64, 64, 4), normal(16)),
    "mlp": (lambda: perceptron(nn.ReLU, 784, 256, 128, 10), normal(784)),
    "cnn": (cnn, normal(1, 28, 28)),
    "lstm": (lstm, normal(64, 32)),
    "encoder128": (lambda: encoder(128, 4, 2), normal(64, 128)),
    "encoder384": (lambda: encoder(384, 12, 6), normal(128, 384)),
    "resnet18": (resnet18, normal(3, 224, 224)),
    "resnet20": (resnet20, normal(3, 32, 32)),
    "image_layers": (image_layers, normal(4, 5, 3)),
    "token_layers": (token_layers, lambda: torch.randint(11, (3, 7), dtype=torch.int32)),
}
