"""References for the LSTM and the GRU."""

import torch
from cases import Case, Cases, random
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

BATCH, TIME, FEATURES, UNITS = 3, 4, 2, 3
LENGTHS = torch.tensor([2, 4, 1])


def make_module(case: Case, kind: type[nn.RNNBase], bidirectional: bool = False) -> nn.RNNBase:
    module = kind(FEATURES, UNITS, batch_first=True, bidirectional=bidirectional)
    for scope, suffix in [("rnn", ""), ("rnn/reverse", "_reverse")][: 1 + bidirectional]:
        case.parameter(f"{scope}/W_x", getattr(module, f"weight_ih_l0{suffix}"), torch.t)
        case.parameter(f"{scope}/W_h", getattr(module, f"weight_hh_l0{suffix}"), torch.t)
        case.parameter(f"{scope}/b_x", getattr(module, f"bias_ih_l0{suffix}"))
        case.parameter(f"{scope}/b_h", getattr(module, f"bias_hh_l0{suffix}"))
    return module


def run_packed(case: Case, module: nn.RNNBase, x: Tensor, state=None):
    lengths = case.input("lengths", LENGTHS)
    outputs, final = module(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False), state)
    return pad_packed_sequence(outputs, batch_first=True, total_length=TIME)[0], final


cases = Cases("recurrent")
for name, kind, states in [("lstm", nn.LSTM, 2), ("gru", nn.GRU, 1)]:
    with cases.case(name) as case:
        x = case.input("x", random(BATCH, TIME, FEATURES))
        case.output(make_module(case, kind)(x)[0])

    with cases.case(f"{name}_last_step") as case:
        x = case.input("x", random(BATCH, TIME, FEATURES))
        outputs, _ = run_packed(case, make_module(case, kind), x)
        case.output(outputs[torch.arange(BATCH), LENGTHS - 1])

    with cases.case(f"{name}_bidirectional") as case:
        x = case.input("x", random(BATCH, TIME, FEATURES))
        # Tenon's state is [batch, directions * states * units]; PyTorch's is [states][directions, batch, units].
        state = case.input("state", random(BATCH, 2 * states * UNITS))
        parts = state.reshape(BATCH, 2, states, UNITS).permute(2, 1, 0, 3).contiguous()
        outputs, final = run_packed(case, make_module(case, kind, True), x, tuple(parts) if states == 2 else parts[0])
        final = torch.stack(final if states == 2 else [final]).permute(2, 1, 0, 3)
        case.output(torch.cat([outputs.flatten(1), final.flatten(1)], 1))
