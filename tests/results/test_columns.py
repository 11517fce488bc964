"""No column is taken for something else, and no unit is dropped."""

import pytest

from catloop.errors import DataError
from tests.reading import MIXTURES, SLOTS, findings, problems, read

HEAT = {"T": {"from": 200, "to": 700, "step": 50, "unit": "°C"}}
BARE_HEAT = {"T": [600, 700]}
FIVE_WEIGHT_PERCENT = "Ni0.8967: 3"
WITH_SULFUR = SLOTS | {"elements": ["Ni", "S", "P"]}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("catalyst,y,CO (%),CO2 (%)\nNi-Fe,3,7.5,2\n", {}, "Ni1 Fe1: 3"),
        ("catalyst,CO,y\nNi-Fe,7.5,3\n", {}, "Ni1 Fe1: 3"),
        ("M1,M2,y,CO (%),Surface area\nNi,Fe,3,7.5,120\n", {}, "Ni1 Fe1: 3"),
        ("Ni,Co,CO (%),y\n1,0,7.5,3\n", {}, "Ni1: 3"),
        ("Ni,CO,CH4,y\n1,7.5,2,3\n", {}, "Ni1: 3"),
        ("NI,FE,CO,Y\n1,0,1,3\n", {}, "Ni1 Co1: 3"),
        ("# Ni,Fe,y\n1,1,3\n", {}, "Ni1 Fe1: 3"),
        ("Ni,P (bar),S (%),y\n1,20,85,3\n", {}, "Ni1: 3"),
        ("Ni,P (bar),y\n1,2,3\n", {"space": WITH_SULFUR}, "Ni1: 3"),
        ("Ni,P,y\n1,2,3\n", {"ignore": "P"}, "Ni1: 3"),
        ("Ni,P,y\n1,0.5,3\n", {"allow": "P"}, "Ni1 P0.5: 3"),
        ("Ni,Cd,y\n1,0,3\n", {}, "Ni1: 3"),
        ("catalyst,Ni,Fe,y\nNi-Fe,0.5,1.5,3\n", {}, "Ni0.5 Fe1.5: 3"),
        ("code,catalyst,support,y\nC1,Ni,Al2O3,3\n", {}, "Ni1: 3"),
        ("Ni (wt%),y\n5,3\n", {}, FIVE_WEIGHT_PERCENT),
        ("Ni_wt%,y\n5,3\n", {}, FIVE_WEIGHT_PERCENT),
        ("wt.% Ni,y\n5,3\n", {}, FIVE_WEIGHT_PERCENT),
        ("Ni,y\nwt%,\n5,3\n", {}, FIVE_WEIGHT_PERCENT),
        ("Ni,y\n5 wt%,3\n", {}, FIVE_WEIGHT_PERCENT),
        ("Ni,basis,y\n5,wt%,3\n", {}, FIVE_WEIGHT_PERCENT),
        ("Ni (%),y\n5,3\n", {"basis": "wt%"}, FIVE_WEIGHT_PERCENT),
        ("catalyst (wt%),y\nNi5,3\n", {}, FIVE_WEIGHT_PERCENT),
        ("catalyst,y\n5%Ni/SiO2,3\n", {"basis": "wt%", "leave_out": "SiO2"}, FIVE_WEIGHT_PERCENT),
        ("A,A_wt%,y\nNi,5,3\n", {"slots": ["A"], "amounts": ["A_wt%"]}, FIVE_WEIGHT_PERCENT),
        ("Ni (µmol/g),y\n500,3\n", {"basis": "wt%"}, "Ni0.5: 3"),
        ("Promoters for 3 wt% Pt\nNi,y\n1,3\n", {}, "Ni1: 3"),
        ("Ni (at%),Fe (at%),y\n25,75,3\n", {"space": MIXTURES}, "Ni0.25 Fe0.75: 3"),
        ("Ni,y (mV)\n1,350\n", {"unit": "V"}, "Ni1: 0.35"),
        ("Ni,y / mV\n1,350\n", {"unit": "V"}, "Ni1: 0.35"),
        ("Ni,y_mV\n1,350\n", {"unit": "V"}, "Ni1: 0.35"),
        ("Ni,y\n,[mV]\n1,350\n", {"unit": "V"}, "Ni1: 0.35"),
        ("Ni,y\n1,350 mV\n", {"unit": "V"}, "Ni1: 0.35"),
        ("Ni,y\n1,<350mV\n", {"unit": "V"}, "Ni1: <0.35"),
        ("Ni,y,unit\n1,350,mV\n", {"unit": "V"}, "Ni1: 0.35"),
        ("Ni,y\n1,350\n", {"unit": "V", "units": {"y": "mV"}}, "Ni1: 0.35"),
        ("Ni,η (mV)\n1,350\n", {"unit": "V", "columns": {"y": "η (mV)"}}, "Ni1: 0.35"),
        ("catalyst,y\nname,mV\nNi,350\n", {"unit": "V"}, "Ni1: 0.35"),
        (",mV\nNi,y\n1,350\n", {"unit": "V"}, "Ni1: 0.35"),
        ("Ni,y mean (mV),y sd\n1,350,4\n", {"unit": "V"}, "Ni1: 0.35"),
        ("Ni,y (mean),y (sd)\n1,3,4\n", {}, "Ni1: 3"),
        ("Ni,y\nJanuary\n1,3\n", {}, "Ni1: 3"),
        ("Ni,y (mV vs. RHE)\n1,350\n", {"unit": "V vs RHE"}, "Ni1: 0.35"),
        ("Ni,y (mPa)\n1,12\n", {"unit": "MPa"}, "Ni1: 1.2e-08"),
        ("Ni,y (µmol g⁻¹ h⁻¹)\n1,500\n", {"unit": "mmol/g h"}, "Ni1: 0.5"),
        ("Ni,y (mmol/(g min))\n1,2\n", {"unit": "mmol/gcat/h"}, "Ni1: 120"),
        ("Ni,r_mol min-1\n1,2\n", {"unit": "mol/h", "columns": {"y": "r_mol min-1"}}, "Ni1: 120"),
        ("Ni,y (fraction)\n1,0.2\n", {"unit": "%"}, "Ni1: 20"),
        ("Ni,T (K),y\n1,573.15,3\n", {"conditions": HEAT}, "Ni1, T=300: 3"),
        ("Ni,T/K,y\n1,573.15,3\n", {"conditions": HEAT}, "Ni1, T=300: 3"),
        ("Ni,T,y\n1,573.15 K,3\n", {"conditions": HEAT}, "Ni1, T=300: 3"),
        ("Ni,T (°C),y\n1,650,3\n", {"conditions": BARE_HEAT}, "Ni1, T=650: 3"),
        ("Ni,T,units,y\n1,573.15,T in K | y in %,3\n", {"conditions": HEAT}, "Ni1, T=300: 3"),
    ],
)
def test_a_clear_file_is_read(text, options, expected):
    assert read(text, **options) == [expected]


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        ("Ni,Fe,CO (%),y\n1,1,2,3\n", {}, 'columns = { Co = "CO \\(%\\)" }'),
        ("NI,FE,CO (%),y\n1,1,2,3\n", {}, "could be the amount of Co"),
        ("catalyst,Co (%),y\nNi-Fe,2,3\n", {}, 'names Fe under "catalyst"'),
        ("Ni,P,y\n1,2,3\n", {}, r'allow = \["P"\].*ignore = \["P"\]'),
        ("Ni,Pt (mmol/g),y\n1,2,3\n", {}, r'allow = \["Pt"\]'),
        ("Ni,Co loading,y\n1,2,3\n", {}, "Co has no column"),
        ("Ni,Cobalt,y\n1,2,3\n", {}, "Co has no column"),
        ("metal,loading,y\nNi,1,3\nNi,2,4\n", {}, r'slots = \["metal"\] and amounts'),
        ("A,A_wt%,B,B_wt%,y\nNi,8,Fe,2,3\n", {}, r'no composition.*slots = \["A", "B"\]'),
        ("well,catalyst,y\nA1,Ni,3\n", {}, 'at their "well".*ignore'),
        ("Ni,y (sd)\n1,3\n", {}, 'no column "y"'),
        ("Ni,y (calc)\n1,3\n", {}, 'columns = { "y" = "y \\(calc\\)" }'),
        ("Ni,y (RSD %)\n1,3\n", {}, "or something else"),
        ("Ni,y (300 °C)\n1,3\n", {}, "or something else"),
        ("Ni,y,,Co,y2\n1,3,,2,4\n", {}, "second table"),
        ("Ni,y\nT = 300 °C\n1,3\nT = 400 °C\n1,5\n", {}, "row 4.*not be replicates"),
        ("Ni,t (h),y\n1,600,3\n", {"conditions": BARE_HEAT}, 'no column "T"'),
        ("Ni,y\n1,3\nPt,y\n1,4\n", {}, r'allow = \["Pt"\]'),
        ("Ni,y\n1,3\n\nPredicted\nFe,y\n1,4\n", {}, r"table 2 of 2.*\[results\] read"),
        ("Ni,y (mV),y (V)\n1,3,4\n", {}, "could each be"),
        ("Ni,y (mA)\n1,3\n", {"unit": "V"}, "cannot be converted.*units ="),
        ("Ni,y (cycle)\n1,3\n", {"unit": "%"}, "cannot be converted"),
        ("Ni,out (mA)\n1,3\n", {"unit": "V", "columns": {"y": "out (mA)"}}, "cannot be converted"),
        ("NI,Y (MV)\n1,3\n", {"unit": "mV"}, "is in capitals"),
        ("Potentials in mV\nNi,y\n1,350\n", {"unit": "V"}, 'units = { "y" = "mV" }'),
        ("Ni,T (K),y\n1,973,3\n", {"conditions": BARE_HEAT}, "Declare its unit"),
        ("Ni,T (K),y\n1,673,3\n", {"conditions": BARE_HEAT}, "Declare its unit"),
        ("Ni (%),y\n5,3\n", {}, r"\[results\] basis"),
        ("Ni,y\n5%,3\n", {}, r"\[results\] basis"),
        ("Ni (mg),y\n5,3\n", {"basis": "wt%"}, "not a basis"),
        ("Ni (wt%),Fe,y\n5,1,3\n", {}, "both mmol/g and wt%"),
        ("Loadings in wt%\nNi,y\n5,3\n", {}, "could be in wt%"),
        (",Metal (wt%),\nNi,Fe,y\n5,0,3\n", {}, "could be in wt%"),
        ("Ni (wt%),y\n8,3\n4,2\n", {"space": MIXTURES}, "normalize = true"),
        ("name,y\nNi8,3\nNi4,2\n", {"space": MIXTURES}, "normalize = true"),
        ("name,y\nNi1.5,3\nNi2,2\n", {"space": SLOTS | {"amount": 0.4}}, "could count slots"),
        ("Ni,Temp,y\n1,300,3\n1,400,5\n", {}, r'conditions = \["Temp"\]'),
        ("sample_id,TOS (h),y\nA-1,1,3\nA-1,20,5\n", {}, "may not be replicates"),
        ("Ni,support,y\n1,SiO2,3\n1,TiO2,5\n", {}, "may not be replicates"),
    ],
)
def test_an_ambiguity_stops_the_file_and_says_what_settles_it(text, options, advice):
    with pytest.raises(DataError, match=advice):
        findings(text, **options)


def test_real_replicates_pass():
    text = "run,Ni,Temp,time,area,y\n1,1,599.8,09:30,20,3\n2,1,600.1,14:00,31,4\n"
    assert read(text) == ["Ni1: 3", "Ni1: 4"]


def test_loadings_become_ratios_if_their_total_is_fixed_or_the_user_says_so():
    same_total = "Ni (wt%),Cu (wt%),y\n5,0,3\n0,5,2\n"
    assert read(same_total, space=MIXTURES) == ["Ni1: 3", "Cu1: 2"]
    assert read("Ni (wt%),y\n8,3\n4,2\n", space=MIXTURES, normalize=True) == ["Ni1: 3", "Ni1: 2"]


@pytest.mark.parametrize(
    ("text", "mapping", "expected"),
    [
        ("Ni,T (°C),y (mmol/h)\n1,600,3\n", {}, {"T": "°C", "y": "mmol/h"}),
        ("Ni,T,rate [molCO/s]\n1,600,3\n", {"columns": {"y": "rate [molCO/s]"}}, {"y": "molCO/s"}),
        ("Ni,T,y\n1,600,18.6%\n", {}, {"y": "%"}),
        ("Ni,T,y\n1,600,3\n", {}, {}),
    ],
)
def test_units_that_the_campaign_does_not_declare_are_reported(text, mapping, expected):
    assert findings(text, conditions=BARE_HEAT, **mapping).plan.units == expected


def test_cells_in_several_units_need_a_declared_one():
    assert "Declare the unit of y" in problems("Ni,y\n1,5 mV\n2,0.3 V\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ni,y\n1,21.5 ± 0.8\n", 0.8),
        ("Ni;y\n1;21,5+/-0,8\n", 0.8),
        ("Ni,y\n1,(21500 ± 800) mV\n", 0.8),
        ("Ni,y (sd),y\n1,0.8,21.5\n", 0.8),
        ("Ni,y,y_std\n1,21.5,0.8\n", 0.8),
        ("Ni,y (mV),y err\n1,21500,800\n", 0.8),
        ("Ni,y,SD of y (mV)\n1,21.5,800\n", 0.8),
        ("Ni,y,±\n1,21.5,0.8\n", 0.8),
        ("Ni,y,y_std\n1,21.5,\n", None),
        ("Ni,y,y_pred,y_std\n1,21.5,20,0.8\n", None),
    ],
)
def test_uncertainties(text, expected):
    [(_, measurement)] = findings(text, unit="V").entries[0].measurements
    assert (measurement.value, measurement.uncertainty) == (21.5, expected)


def test_a_position_identifies_a_sample_only_where_nothing_else_does():
    text = "sample_id,well,Ni,y\nA-1,a01,,1\n,B2,,2\n,C3,1,3\n"
    found = [(x.sample_id, x.position, x.by_position) for x in findings(text).entries]
    assert found == [("A-1", "A1", False), ("", "B2", True), ("", "C3", False)]


def test_one_failed_analysis_leaves_the_other_but_a_failed_run_leaves_none():
    text = "Ni,y,z,status\n1,failed,4,\n2,3,4,failed\n3,failed,failed,\n"
    objectives = {"y": {"goal": "max"}, "z": {"goal": "max"}}
    assert read(text, objectives=objectives) == ["Ni1: 4 invalid", "Ni2: failed", "Ni3: failed"]
