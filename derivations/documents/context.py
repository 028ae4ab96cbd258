"""What holds at a point of a derivation: its clauses, and the definitions so far."""

from collections.abc import Sequence
from typing import NamedTuple

from derivations.checking.claim import Claim, parsed
from derivations.documents.displays import Given
from derivations.equation import Place
from derivations.reading.claims import Key, key_of, stems_of
from derivations.reading.clauses import Premises
from theory.errors import InputError


class Meaning(NamedTuple):
    """A definition, which is needed wherever the `stem` of its name occurs."""

    key: Key
    stem: str
    source: Premises
    place: Place


class Context:
    """Of two meanings of a name the later holds, be it in a comment or in an equation."""

    def __init__(self, outside: Sequence[str]) -> None:
        self._outside, self._given = [*outside], Given("", Place("", 0))
        self._earlier: list[Meaning] = []  # than the comment
        self._later: list[Meaning] = []
        self._functions: list[Premises] = []
        self._fault = ""  # why the comment cannot be read by itself

    def give(self, given: Given) -> None:
        self._given, self._earlier, self._later = given, self._earlier + self._later, []
        try:
            self._fault = ""
            self.claim("0", "=", "0")
        except InputError as error:
            self._fault = f"in the clauses at {given.place}: {error}"

    def claim(
        self,
        left: str,
        sign: str,
        right: str,
        clauses: Sequence[str] = (),
        more: Sequence[Meaning] = (),
    ) -> Claim:
        """Raises `InputError` if it cannot be read. It may use `more` definitions."""
        text = _as_latex(f"{left} {sign} {right}", clauses)
        try:
            return parsed(text, "step", self._sources(text, more))
        except InputError as error:
            raise InputError(self._fault or str(error)) from None

    def key(self, side: str) -> Key | None:
        """What an equation with this side could define."""
        try:
            return key_of(text := _as_latex(f"{side} = 0"), self._sources(text))
        except InputError:
            return None

    def meaning(
        self, key: Key, name: str, value: str, clauses: Sequence[str], place: Place
    ) -> Meaning:
        """Its averages are under the laws that hold here."""
        source = Premises(
            _as_latex(f"{name} = {value}", clauses),
            (*self._outside, self._given.text, *map(_as_latex, clauses)),
        )
        return Meaning(key, stems_of(_as_latex(name))[0], source, place)

    def define(self, meaning: Meaning) -> None:
        self.forget(meaning.key)
        self._later.append(meaning)

    def forget(self, key: Key) -> None:
        for meanings in (self._earlier, self._later):
            meanings[:] = [own for own in meanings if own.key.label != key.label]

    def declare_function(self, call: str) -> None:
        self._functions.append(Premises(rf"{call.partition('(')[0]} \text{{ function}}"))

    def mentions(self, stem: str) -> bool:
        """Whether a clause or a definition says what a name is."""
        texts = (*self._outside, self._given.text, *(own.text for own in self._functions))
        defined = (own.stem for own in self._earlier + self._later)
        return stem in {*defined, *(own for text in texts for own in stems_of(text))}

    def _sources(self, text: str, more: Sequence[Meaning] = ()) -> list[Premises]:
        """Only the definitions that `text` may need, since a name can have other uses elsewhere."""
        stems = {stem for own in (text, *self._outside, self._given.text) for stem in stems_of(own)}
        waiting, needed = [*self._earlier, *self._later, *more], list[Meaning]()
        while new := [own for own in waiting if own.stem in stems and own not in needed]:
            needed += new
            stems.update(*(stems_of(own.source.text) for own in new))
        earlier, later = (
            [u.source for u in own if u in needed] for own in (self._earlier, [*self._later, *more])
        )
        return [
            *self._functions,
            *map(Premises, self._outside),
            *earlier,
            Premises(self._given.text),
            *later,
        ]


def _as_latex(text: str, clauses: Sequence[str] = ()) -> str:
    """The brackets tell the grammar that letters in a row are a product."""
    return rf"\[ {'; '.join([text, *clauses])} \]"
