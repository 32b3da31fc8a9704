"""What only specialists use, which `regraft agent` makes. An ordinary run needs none of it."""

import math
from dataclasses import dataclass, field
from typing import Any

TOOLS = ("calc", "csv_profile", "text_stats")


@dataclass
class SpecialistFields:
    name: str = ""
    version: int = 1
    description: str = ""
    role_definition: str = ""
    capabilities: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    safety_rules: list[str] = field(default_factory=list)
    feedback_summary: dict[str, Any] = field(default_factory=dict)
    multi_round_state: dict[str, Any] = field(default_factory=dict)
    token_tracking: dict[str, Any] = field(default_factory=dict)

    def with_role_and_rules(self, prompt: str) -> str:
        rules = "\n".join(f"- {rule}" for rule in self.constraints + self.safety_rules)
        return "\n\n".join(filter(None, [self.role_definition, prompt, rules]))


def loan_payment(amount: float, yearly_rate: float, months: float) -> float:
    """The calc tool offers this, since a small model cannot write the formula."""
    if yearly_rate >= 1:
        raise ValueError("give the rate as a fraction, such as 0.045 for 4.5%")
    rate = yearly_rate / 12
    return amount * rate / (1 - math.pow(1 + rate, -months)) if rate else amount / months
