"""Results as a paper shows them: each measure's heading and better end, and tables in LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

SIGNIFICANCE = 0.05
_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # at the start of a row, they would be an argument of the row before
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", "'": r"\textquotesingle{}"}
    | {'"': r"\texttt{\char34}"}  # the default text font has no straight double quote
    | {"↓": r"$\downarrow$", "↑": r"$\uparrow$", "†": r"$\dagger$"}
)
_RULES = "".join(rf"\providecommand{{\{rule}}}{{\hline}}" for rule in ("toprule", "midrule", "bottomrule"))


@dataclass(frozen=True)
class Measure:
    """How a result is headed, rounded and ranked."""

    title: str
    unit: str = ""
    best: Literal["lowest", "highest", "nearest 1"] = "lowest"
    decimals: int = 2
    weight: str | None = None
    """The column by which the sentences count in a mean. A rate is then that of all the sentences together."""

    @property
    def scale(self) -> str:
        """The unit, and an arrow that points to the better end."""
        return f"{f'({self.unit})' if self.unit else ''} { {'lowest': '↓', 'highest': '↑'}.get(self.best, '') }".strip()

    @property
    def heading(self) -> str:
        return f"{self.title} {self.scale}".strip()

    def badness(self, value: float) -> float:
        """A key by which the best comes first."""
        return {"lowest": value, "highest": -value, "nearest 1": abs(value - 1)}[self.best]


MEASURES = {
    "wer": Measure("WER", "%", decimals=1, weight="words"),
    "cer": Measure("CER", "%", decimals=1, weight="characters"),
    "mos": Measure("Est. MOS", best="highest"),
    "similarity": Measure("Similarity", best="highest", decimals=3),
    "mcd": Measure("MCD", "dB"),
    "f0_rmse_cents": Measure("F0 RMSE", "cents", decimals=0),
    "f0_correlation": Measure("F0 corr.", best="highest"),
    "voicing_error": Measure("V/UV", "%", decimals=1),
    "length_ratio": Measure("Length", "ratio", "nearest 1", weight="recorded_seconds"),
}
"""The measures of speech, by their columns in `scores.csv`."""


def corrected_threshold(groups: int) -> tuple[float, str]:
    """Bonferroni's limit for p when every pair of so many groups could be tested, as a number and in words."""
    pairs = max(1, groups * (groups - 1) // 2)
    reason = f" ({SIGNIFICANCE} divided by {pairs} pairs, Bonferroni's correction)" if pairs > 1 else ""
    return SIGNIFICANCE / pairs, f"p < {SIGNIFICANCE / pairs:.3g}{reason}"


def escape_latex(text: str) -> str:
    """One line that LaTeX prints as it was typed. Doubled dashes and commas are parted, or they would be joined."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return re.sub(r"([-,])(?=\1)", r"\1\\kern0pt", line.translate(_ESCAPES))


def tabular(blocks: Sequence[Sequence[Sequence[str]]], note: str, *, compact: bool = False) -> str:
    """A table of cells that are LaTeX already, with a rule between its blocks of rows and the text `note` under it."""
    body = "\n\\midrule\n".join("\n".join(" & ".join(row) + r" \\" for row in block) for block in blocks)
    lines = [
        _RULES + "%",
        r"\smallskip{\centering" + (r"\footnotesize\setlength{\tabcolsep}{2.5pt}" if compact else ""),
        rf"\begin{{tabular}}{{l{'c' * (len(blocks[0][0]) - 1)}}}",
        *(r"\toprule", body, r"\bottomrule"),
        r"\end{tabular}\par}",
        rf"{{\smallskip\noindent\footnotesize {escape_latex(note)}\par}}",
    ]
    return "\n".join(lines) + "\n"
