"""Which weights fine-tuning may change: the 14 schemes of Shao et al., Table 1."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from catloop.agents.potentials.network import Network


class Scheme(NamedTuple):
    """How a network's weights start, and which of them learn."""

    pretrained: bool = True  # or else all weights start at random
    from_hydrogen: bool = True  # whether the proton's embeddings start as hydrogen's
    elements: bool = False  # whether the elements' embeddings learn
    output: bool = True  # whether the output layers learn
    last_blocks: int | None = None  # that learn; None for all, and the geometry's layer too


SCHEMES = {
    "S": Scheme(pretrained=False, from_hydrogen=False, elements=True),
    "H": Scheme(elements=True),
    "A": Scheme(from_hydrogen=False),
    "HA": Scheme(),
    **{f"L{n}": Scheme(last_blocks=8 - n) for n in (1, 3, 5, 7, 8)},
    "EF": Scheme(output=False),
    **{f"L{n}EF": Scheme(output=False, last_blocks=8 - n) for n in (1, 3, 5, 7)},
}


def freeze(network: "Network", scheme: Scheme) -> None:
    """Set which of the network's parameters require gradients.

    The schemes' names count eight blocks. With fewer or more, L7 still means that the last learns.
    """
    parts = network.parts()
    last_blocks = len(parts.blocks) if scheme.last_blocks is None else scheme.last_blocks
    from_the_end = enumerate(reversed(parts.blocks))
    # Where a parameter is in several groups, the later one decides.
    settings = [
        (list(network.parameters()), scheme.output),
        (parts.geometry, scheme.last_blocks is None),
        *((block, position < last_blocks) for position, block in from_the_end),
        (parts.elements, scheme.elements),
        (parts.always, True),
    ]
    for parameters, learns in settings:
        for parameter in parameters:
            parameter.requires_grad_(learns)
