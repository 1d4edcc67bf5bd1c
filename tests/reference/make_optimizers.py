"""References for ten steps of each optimizer and schedule."""

import torch
from cases import Cases, random
from torch import optim
from torch.optim import lr_scheduler as schedules

cases = Cases("optimizers")


def ten_steps(name, make_optimizer, make_schedule=None, clip_norm=None):
    with cases.case(name) as case:
        x = case.input("x", random(4, 3), gradient=False)
        w = case.variable("fc/W", random(3, 7)).requires_grad_()
        b = case.variable("fc/b", random(7)).requires_grad_()
        optimizer = make_optimizer([w, b])
        schedule = make_schedule(optimizer) if make_schedule else None
        for _ in range(10):
            optimizer.zero_grad()
            loss = (torch.tanh(x @ w + b) - 0.25).square().mean()
            loss.backward()
            if clip_norm:
                torch.nn.utils.clip_grad_norm_([w, b], clip_norm)
            optimizer.step()
            if schedule:
                schedule.step()
        case.output(loss.detach())
        case.after("fc/W", w)
        case.after("fc/b", b)


def plain(parameters):
    return optim.SGD(parameters, 0.5)


def warm_cosine(optimizer):
    rise = schedules.LinearLR(optimizer, 1 / 3, 1, 2)
    return schedules.SequentialLR(optimizer, [rise, schedules.CosineAnnealingLR(optimizer, 7, 0.1)], [3])


ten_steps("sgd", plain)
ten_steps("momentum", lambda p: optim.SGD(p, 0.2, momentum=0.9, weight_decay=0.1))
ten_steps("nesterov", lambda p: optim.SGD(p, 0.2, momentum=0.8, nesterov=True))
ten_steps("adam", lambda p: optim.Adam(p))
ten_steps("tuned_adam", lambda p: optim.Adam(p, 0.05, (0.8, 0.9), 1e-3, 0.1))
ten_steps("adamw", lambda p: optim.AdamW(p, 0.05))
ten_steps("rmsprop", lambda p: optim.RMSprop(p))
ten_steps("tuned_rmsprop", lambda p: optim.RMSprop(p, 0.01, 0.9, 1e-4, 0.1, 0.5))
ten_steps("clipped", plain, clip_norm=0.25)
ten_steps("step_decay", plain, lambda o: schedules.StepLR(o, 3, 0.5))
ten_steps("exponential_decay", plain, lambda o: schedules.ExponentialLR(o, 0.8))
ten_steps("linear_decay", plain, lambda o: schedules.LinearLR(o, 1, 0.2, 6))
ten_steps("warm_cosine", plain, warm_cosine)
