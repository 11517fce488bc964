"""Which parameter each entry of [space.conditions] declares."""

from catloop.spaces.parameters.categorical import Categorical
from catloop.spaces.parameters.numeric import Numeric
from catloop.spaces.parameters.parameter import Condition
from catloop.spec.conditions import ConditionSettings, NameList, NumberList, NumberRange

# For each way to write an entry of [space.conditions], the parameter that it declares.
CONDITION_KINDS: dict[type[ConditionSettings], type[Condition]] = {
    NameList: Categorical,
    NumberList: Numeric,
    NumberRange: Numeric,
}
