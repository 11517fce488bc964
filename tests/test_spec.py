import pytest

from catloop import Campaign, templates
from catloop.errors import SpecError

MIXTURES = {"kind": "mixtures", "elements": ["Ni", "Fe"]}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"bacth": {}}, 'unknown key "bacth". Did you mean "batch"'),
        ({"batch": {"retest": 1}}, 'batch: unknown key "retest". Did you mean "retests"'),
        ({"space": MIXTURES | {"steps": 0.1}}, 'space: unknown key "steps". Did you mean "step"'),
        ({"space": MIXTURES | {"conditions": {"T": {"form": 1}}}}, 'Did you mean "from"'),
        ({"agent": {"modle": "afe"}}, 'Did you mean "model"'),
        (
            {"agent": {"afe": {"member": 1}}},
            'agent.afe: unknown key "member". Did you mean "members"',
        ),
        ({"instrument": {"layuot": 96}}, 'Did you mean "layout"'),
        ({"instrument": {"recipe": {"volume": 1}}}, 'Did you mean "volume_ul"'),
        ({"objectives": {"y": {"gaol": "max"}}}, 'Did you mean "goal"'),
        ({"agent": {"model": "tree"}}, 'Did you mean "trees"'),
        ({"agent": {"afe": {"epsilon": 0.5}}}, "epsilon must be from 1"),
        ({"agent": {"threshold": 1}}, "applies only to"),
        (
            {"agent": {}, "space": MIXTURES | {"elements": ["Ni", "fe"]}},
            'no element "fe". Did you mean "Fe"',
        ),
        ({"space": {"kind": "mixture"}}, 'Did you mean "mixtures"'),
        ({"space": MIXTURES | {"step": 0.3}}, "must divide 1 evenly"),
        ({"space": MIXTURES | {"components": 3}}, "no mixture has"),
        ({"space": MIXTURES | {"elements": ["Ni", "Ni"]}}, "listed twice"),
        (
            {"space": MIXTURES | {"conditions": {"T": {"from": 0, "to": 1e12, "step": 1}}}},
            "1 to 100,000 values",
        ),
        ({"space": MIXTURES | {"conditions": {"status": [1]}}}, "another column has that name"),
        ({"objectives": {"y": {"goal": "maximise"}}}, 'must be "max", "min" or a number'),
        ({"objectives": {"y": {"at_least": 1}}}, "needs a goal"),
        ({"batch": {"size": 2, "retests": 2}}, "size includes the retests"),
        ({"batch": {"shared": ["T"]}}, '"T" is not a condition'),
        ({"batch": {"references": [{"Nii": 1}]}}, 'Did you mean "Ni"'),
        ({"agent": {"gp": {"transfer": {"fiel": "x"}}}}, 'Did you mean "file"'),
        ({"agent": {"objectives": {"yy": {}}}}, 'Did you mean "y"'),
        ({"space": MIXTURES | {"constraints": {"ban": ["Nii"]}}}, 'Did you mean "Ni"'),
        ({"instrument": {"kind": "replay"}}, "needs a file"),
    ],
)
def test_mistakes_are_named_before_anything_is_stored(make, tmp_path, sections, message):
    with pytest.raises(SpecError, match=f"(?s){message}"):
        make(**sections)
    assert not (tmp_path / "campaign/campaign.db").exists()


@pytest.mark.parametrize("name", templates.names())
def test_each_template_gives_a_batch_that_can_be_made(tmp_path, name):
    templates.write(name, tmp_path)
    campaign = Campaign.open(tmp_path)
    campaign.step()
    if campaign.spec.batch.approval == "manual":
        campaign.approve()
        campaign.step()
    assert list(campaign.samples()["status"]) == ["running"] * campaign.spec.batch.size
    campaign.cancel()
