"""HQL's networks: a generator that turns noise into Q-tables, and a discriminator that looks for them."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn

from imitant.core.settings import Settings
from imitant.training.networks import Adam, classification_loss

BETAS = (0.5, 0.9)
LEAK = 0.1


class GanSettings(Settings):
    discriminator: Literal["perceptron", "convolutional"] = "perceptron"
    """`convolutional` is the thesis's, which reads the table as an image. On a CPU it is far slower."""
    updates: PositiveInt = 800
    """Gradient steps of each network."""
    batch_size: int = Field(32, ge=2)
    """Real tables, and as many synthetic ones, in each."""
    learning_rate: PositiveFloat = 1e-3
    """Of both networks. It falls linearly to zero."""
    noise_size: PositiveInt = 8
    """The generator's inputs."""
    width: PositiveInt = 64
    """The hidden layers of the generator and the perceptron."""
    moment_weight: NonNegativeFloat = 10.0
    """How strongly synthetic tables are held to the real ones' mean and spread, against mode collapse."""


class SamePadding(nn.Module):
    """Keras's "same" padding for a 3x3 kernel with stride 2, which PyTorch does not offer."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        rows, columns = images.shape[-2:]
        return nn.functional.pad(images, (columns % 2, 1, rows % 2, 1))


def convolutional_discriminator(states: int, actions: int) -> nn.Sequential:
    cells = -(-states // 4) * -(-actions // 4)
    return nn.Sequential(
        nn.Unflatten(1, (1, states, actions)),
        *(SamePadding(), nn.Conv2d(1, 64, 3, stride=2), nn.LeakyReLU(0.2)),
        *(SamePadding(), nn.Conv2d(64, 128, 3, stride=2), nn.LeakyReLU(0.2)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(128 * cells, 1)),
    )


def _perceptron(inputs: int, width: int, outputs: int) -> nn.Sequential:
    hidden = nn.Linear(inputs, width), nn.LeakyReLU(0.2), nn.Linear(width, width), nn.LeakyReLU(0.2)
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class TableGan:
    """Both networks see tables flattened, with each cell standardised over the real ones."""

    def __init__(self, settings: GanSettings, real: np.ndarray, device: torch.device) -> None:
        self.settings, self.device, self.shape = settings, device, real.shape[1:]
        rows = torch.as_tensor(real, device=device).flatten(1)
        self.mean, self.deviation = rows.mean(dim=0), rows.std(dim=0, correction=0)
        self.varies = (rows.amax(dim=0) > rows.amin(dim=0)).float()
        # Half of the moments' weight is shared equally by the cells that vary, and half by how much they do.
        shares = (nn.functional.normalize(part, p=1, dim=0) for part in (self.varies, self.deviation.square()))
        self.weights = torch.stack(list(shares)).mean(dim=0)
        self.reach = len(real) ** 0.5
        """None of n values lies further than this many deviations from their mean."""
        self.real = self.standardise(real)
        self.low, self.high = self.real.amin(dim=0), self.real.amax(dim=0)
        cells = rows.shape[1]
        self.generator = _perceptron(settings.noise_size, settings.width, cells).to(device)
        convolutional = settings.discriminator == "convolutional"
        judge = convolutional_discriminator(*self.shape) if convolutional else _perceptron(cells, settings.width, 1)
        self.discriminator = judge.to(device)
        self.optimisers = [Adam(net.parameters(), betas=BETAS) for net in (judge, self.generator)]

    def standardise(self, tables: np.ndarray) -> torch.Tensor:
        """Other tables can be millions of deviations off in a cell that has converged, so they are held to `reach`."""
        rows = torch.as_tensor(tables, device=self.device).flatten(1)
        return ((rows - self.mean) / torch.where(self.varies > 0, self.deviation, 1)).clamp(-self.reach, self.reach)

    def generate(self, count: int, source: torch.Generator | None = None) -> torch.Tensor:
        noise = torch.randn(count, self.settings.noise_size, generator=source).to(self.device)
        free = self.generator(noise)
        # No cell leaves the range that it has in the real tables. A little gradient leaks past the limits.
        held = free.clamp(self.low, self.high)
        return held + LEAK * (free - held - (free - held).detach())

    @torch.no_grad()
    def sample(self, count: int, seed: int) -> np.ndarray:
        rows = self.generate(count, torch.Generator().manual_seed(seed))
        return (rows * self.deviation + self.mean).reshape(count, *self.shape).numpy(force=True)

    def train_discriminator(self, synthetic: torch.Tensor, rate: float) -> None:
        real = self.real[torch.randint(len(self.real), (len(synthetic),))]
        logits = self.discriminator(torch.cat([real, synthetic.detach()]))
        loss = classification_loss(logits[: len(real)], 0.9) + classification_loss(logits[len(real) :], 0.0)
        self.optimisers[0].descend(loss, rate)

    def train_both(self, rate: float) -> None:
        synthetic = self.generate(self.settings.batch_size)
        self.train_discriminator(synthetic, rate)
        self.discriminator.requires_grad_(False)
        deviation = (synthetic.var(dim=0) + 1e-6).sqrt()
        moments = self.weights @ (synthetic.mean(dim=0).square() + (deviation - self.varies).square())
        loss = classification_loss(self.discriminator(synthetic), 1.0) + self.settings.moment_weight * moments
        self.optimisers[1].descend(loss, rate)
        self.discriminator.requires_grad_(True)

    @torch.no_grad()
    def losses(self, synthetic: np.ndarray, held_out: np.ndarray) -> dict[str, float]:
        self.discriminator.eval()
        fake, real = self.discriminator(self.standardise(synthetic)), self.discriminator(_spread(self.real))
        losses = {
            "discriminator_loss": (classification_loss(real, 1.0) + classification_loss(fake, 0.0)) / 2,
            "generator_loss": classification_loss(fake, 1.0),
            "generated_loss": classification_loss(fake, 0.0),
        }
        if len(held_out):
            losses["held_out_loss"] = classification_loss(self.discriminator(self.standardise(_spread(held_out))), 1.0)
        self.discriminator.train()
        return {name: loss.item() for name, loss in losses.items()}


def _spread[T: (np.ndarray, torch.Tensor)](tables: T) -> T:
    return tables[:: len(tables) // 32 + 1]
