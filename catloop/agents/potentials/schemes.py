"""Which weights fine-tuning may change: the 14 schemes of Shao et al., Table 1."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from catloop.agents.potentials.network import Network


class Scheme(NamedTuple):
    pretrained: bool = True
    from_hydrogen: bool = True  # how the proton's embeddings start
    elements: bool = False  # this and the next: whether they learn
    output: bool = True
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
    """The names count eight blocks. With fewer or more, L7 still means that the last one learns."""
    parts = network.parts()
    learning = len(parts.blocks) if scheme.last_blocks is None else scheme.last_blocks
    settings = [
        (list(network.parameters()), scheme.output),
        (parts.geometry, scheme.last_blocks is None),
        *((block, back < learning) for back, block in enumerate(reversed(parts.blocks))),
        (parts.elements, scheme.elements),
        (parts.always, True),
    ]
    for parameters, learns in settings:
        for parameter in parameters:
            parameter.requires_grad_(learns)
