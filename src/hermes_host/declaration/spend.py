"""Settings for prices and caps on spending."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hermes_host.declaration.types import Section, setting
from hermesctl.contract.billing import PERIODS


def _a_number(value: Any) -> Any:
    if isinstance(value, bool) or (isinstance(value, str) and not value.replace(".", "", 1).isdecimal()):
        raise ValueError("must be a number of dollars, such as 2.5, without a currency or a comma.")
    return value


_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_a_number)]
_Cap = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_a_number)]


class Price(Section):
    """What the model costs, in dollars for a million tokens. A price above zero makes the entry metered."""

    input: _Dollars = setting(example=0.4)
    """For the prompt."""
    output: _Dollars = setting(example=1.6)
    """For the answer."""
    cached_input: _Dollars | None = setting(None, example=0.1)
    """For the part of the prompt that the provider has cached. The default is `input`."""


class Spend(Section):
    """[Caps](cost.md) on what metered models may cost. There is a warning at 80%."""

    daily_usd: _Cap | None = setting(None, example=2)
    """For a day, by the host's clock."""
    monthly_usd: _Cap | None = setting(None, example=20)
    """For a calendar month."""

    def caps(self) -> dict[str, float]:
        return {name: cap for name in PERIODS if (cap := getattr(self, f"{name}_usd"))}
