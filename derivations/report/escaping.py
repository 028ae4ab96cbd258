"""Text that stays text in LaTeX and in Markdown, whatever characters it has."""

import re
import unicodedata

import sympy as sp

_SIGNS = {
    "−": "-",
    "±": r"\pm",
    "×": r"\times",
    "·": r"\cdot",
    "→": r"\to",
    "∞": r"\infty",
    "≠": r"\neq",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "√": r"\surd",
    "∂": r"\partial",
    "φ": r"\varphi",
    "ⁿ": "{}^n",
    "′": r"{}^{\prime}",
    "″": r"{}^{\prime\prime}",
    "\\": r"\backslash",
    "~": r"\sim",
    "<": "<",
    ">": ">",
    "|": "|",
}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_TEXT = {"^": r"\textasciicircum{}", '"': r"\textquotedbl{}", "`": r"\textasciigrave{}", "–": "--"}
_ACCENTED = re.compile("[À-ÖØ-öø-ÿ]")


def _as_mathematics(character: str) -> str | None:
    if character in _SIGNS:
        return _SIGNS[character]
    if match := re.fullmatch(r"(<\w+>) 003(\d)", unicodedata.decomposition(character)):
        return f"{{}}{_SCRIPTS[match[1]]}{match[2]}" if match[1] in _SCRIPTS else match[2]
    if match := re.fullmatch(r"GREEK (\w+) LETTER (\w+)", unicodedata.name(character, "")):
        letter = match[2].lower().replace("lamda", "lambda")
        return sp.latex(sp.Symbol(letter if match[1] == "SMALL" else letter.title()))
    return None


def _code_point(character: str) -> str:
    return f"(U+{ord(character):04X})"


def latex_text(text: str) -> str:
    """`text` for pdfLaTeX. A character that its fonts lack is shown by its code point."""

    def escaped(character: str) -> str:
        if character in "#$%&_{}":
            return "\\" + character
        if character in "[]*":  # after \\ they would be read as its options
            return f"{{{character}}}"
        if formula := _as_mathematics(character):
            return rf"\ensuremath{{{formula}}}"
        plain = " " <= character <= "~" or _ACCENTED.match(character)
        return _TEXT.get(character, character if plain else _code_point(character))

    return "".join(map(escaped, " ".join(text.split())))


def latex_name(name: str) -> str:
    """The name of a symbol for use inside a formula, in LaTeX or in Markdown."""

    def escaped(character: str) -> str:
        if character in "#%&_{}":
            return "\\" + character
        if character.isascii() and (character.isalnum() or character in "+-*/=().,;:!?"):
            return character
        return f"{{{_as_mathematics(character) or _code_point(character)}}}"

    return "{" + "".join(map(escaped, name)) + "}"


def markdown_text(text: str) -> str:
    """`text` on one line, with nothing in it that Markdown or HTML would act on."""
    line = "".join(c if c.isprintable() else _code_point(c) for c in " ".join(text.split()))
    return re.sub(r"[\\`*_\[\]<>|$#&~!]", r"\\\g<0>", line)
