"""The `torch` engine: autograd and torch's own optimiser. It defines the right answer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from gil_lightning.engines.base import Learner, flat

if TYPE_CHECKING:
    from gil_lightning.engines.quasi_newton import QuasiNewton


class TorchEngine:
    def __init__(self, learners: Sequence[Learner], device: torch.device) -> None:
        self.learners, self.gpus = learners, [device.index or 0] if device.type == "cuda" else []
        for learner in learners:
            learner.predictor.to(device)
            learner.optimizer.load_state_dict(learner.optimizer.state_dict())  # which moves the moments

    def advance(self, until: int) -> list[np.ndarray]:
        with torch.random.fork_rng(self.gpus), torch.enable_grad():
            return [self._train(learner, min(until, learner.plan.steps)) for learner in self.learners]

    def minimise(self, method: "QuasiNewton", count: int) -> np.ndarray:
        [learner], losses = self.learners, list[float]()
        with torch.random.fork_rng(self.gpus), torch.enable_grad():
            while len(losses) < count and not method.is_stuck:
                learner.set_weights(torch.from_numpy(method.trial))
                loss, gradients = self._gradients(learner, 0)  # a model that draws meets the same draws
                method.tell(loss, flat(gradients).double().numpy())
                losses.append(method.loss)
        return np.array(losses)

    def _gradients(self, learner: Learner, step: int) -> tuple[float, list[torch.Tensor]]:
        [seed] = np.random.SeedSequence([learner.seed, step]).generate_state(1).tolist()
        for generator in (torch.default_generator, *(torch.cuda.default_generators[g] for g in self.gpus)):
            generator.manual_seed(seed)  # so that a model's own dropout resumes exactly too
        return learner.gradients()

    def _train(self, learner: Learner, until: int) -> np.ndarray:
        adam, plan, losses = learner.optimizer, learner.plan, []
        parameters = list(learner.parameters.values())
        adam.zero_grad()  # a frozen weight with a gradient left on it would move
        for state in adam.state.values():
            state["step"].fill_(learner.step)
        for rate in plan.rates(learner.step, max(0, until - learner.step)).tolist():
            loss, gradients = self._gradients(learner, learner.step)
            for p, gradient in zip(parameters, gradients, strict=True):
                p.grad = gradient.clone() if plan.clip else gradient  # two may share their memory
            if plan.clip:
                torch.nn.utils.clip_grad_norm_(parameters, plan.clip)
            for group in adam.param_groups:
                group.update(plan.group_settings(), lr=rate)
            adam.step()
            learner.step += 1
            losses.append(loss)
        adam.zero_grad()
        return np.array(losses)
