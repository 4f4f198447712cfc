"""The settings under `demos` that hold for any demonstrations, recorded or imported."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from imitant.core.settings import Settings


class DatasetSettings(Settings):
    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """The share kept out of training, to measure agreement and the discriminator on."""
    episodes: PositiveInt | None = None
    """Episodes to record: by default 50, or one on a building."""
    seed: NonNegativeInt = 0
    """The seed of the recording."""
    expert_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of recorded episodes that the finished expert plays. Its earlier checkpoints play the rest."""
    keep_every: PositiveInt = 1
    """Keep only every n-th step, as bare pairs without rewards or episode marks. The GAIL paper's data have 20."""
    reference_return: float | None = None
    """The return that stands for the expert's, for a log. By default its mean return, if its episodes are whole."""
    realign: bool | None = None
    """True if each row holds the observation seen after its action. False vouches that it does not."""
    trust_columns: bool = False
    """Train even though the columns do not look like the environment's."""
