"""A machine-checked edition of the paper, and the same checks for your own claims."""

from derivations.checking.statement import Claim, E
from derivations.equation import Result
from derivations.verification import verify

__all__ = ["Claim", "E", "Result", "verify"]
