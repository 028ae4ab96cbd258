"""The exceptions that the symbolic layer raises."""


class MixdynError(Exception):
    """The base of every failure that mixdyn reports."""


class InputError(MixdynError, ValueError):
    """An argument, a formula or a file is not acceptable. The message names it."""


class NoClosedFormError(MixdynError, ValueError):
    """The rules of `expect` do not cover this integrand."""
