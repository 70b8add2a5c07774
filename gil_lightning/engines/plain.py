"""The `torch` engine: autograd and torch's own optimiser. It defines the right answer."""

from collections.abc import Sequence

import numpy as np
import torch

from gil_lightning.engines.base import Learner


class TorchEngine:
    def __init__(self, learners: Sequence[Learner], device: torch.device) -> None:
        self.learners, self.gpus = learners, [device.index or 0] if device.type == "cuda" else []
        for learner in learners:
            learner.predictor.to(device)
            learner.optimizer.load_state_dict(learner.optimizer.state_dict())  # which moves the moments

    def advance(self, until: int) -> list[np.ndarray]:
        with torch.random.fork_rng(self.gpus), torch.enable_grad():
            return [self._train(learner, min(until, learner.plan.steps)) for learner in self.learners]

    def _train(self, learner: Learner, until: int) -> np.ndarray:
        adam, plan, losses = learner.optimizer, learner.plan, []
        generators = [torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in self.gpus)]
        parameters = list(learner.parameters.values())
        adam.zero_grad()  # a frozen weight with a gradient left on it would move
        for state in adam.state.values():
            state["step"].fill_(learner.step)
        for rate in plan.rates(learner.step, max(0, until - learner.step)).tolist():
            [seed] = np.random.SeedSequence([learner.seed, learner.step]).generate_state(1).tolist()
            for generator in generators:  # so that a model's own dropout resumes exactly too
                generator.manual_seed(seed)
            loss = learner.loss()
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            for p, gradient in zip(parameters, gradients, strict=True):
                p.grad = gradient.clone() if plan.clip else gradient  # two may share their memory
            if plan.clip:
                torch.nn.utils.clip_grad_norm_(parameters, plan.clip)
            for group in adam.param_groups:
                group.update(plan.group_settings(), lr=rate)
            adam.step()
            learner.step += 1
            losses.append(loss.item())
        adam.zero_grad()
        return np.array(losses)
