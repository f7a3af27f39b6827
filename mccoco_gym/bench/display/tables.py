"""Tables of plain text, written for a terminal, or as Markdown or LaTeX in which every cell stays text."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # After `\\`, LaTeX would read a bracket or a star as an option.
    | {character: "{" + character + "}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"±": r"$\pm$", "†": r"\dag{}", "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "√": r"$\surd$"}
    | {"\N{MULTIPLICATION SIGN}": r"$\times$", "\N{GREEK SMALL LETTER ALPHA}": r"$\alpha$", "β": r"$\beta$"}
    | {"λ": r"$\lambda$", "μ": r"$\mu$", "ε": r"$\varepsilon$", "η": r"$\eta$"}
)


def one_line(text: object) -> str:
    """The text with single spaces in place of line breaks and control characters."""
    return " ".join("".join(each if each.isprintable() else " " for each in str(text)).split())


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", one_line(text))


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", one_line(text).translate(_LATEX))


@dataclass(frozen=True)
class Table:
    """Rows of plain text by heading; a row that lacks a heading shows "-".

    Attributes:
        name: What its files are called.
        caption: Goes wherever the table goes, so it holds all that a reader must know.
        left: The headings of the columns of words. The first is always one; the others are numbers.
        last: Headings that come after all others, if any row has them.

    >>> print(Table("scores", "Scores.", [{"agent": "a|b", "regret": "-1"}]).markdown(), end="")
    Scores.
    <BLANKLINE>
    | agent | regret |
    |:--|--:|
    | a\\|b | -1 |
    """

    name: str
    caption: str
    rows: Sequence[Mapping[str, str]]
    left: Collection[str] = ()
    last: Collection[str] = ()

    @property
    def headings(self) -> list[str]:
        found = dict.fromkeys(heading for row in self.rows for heading in row)
        return [each for each in found if each not in self.last] + [each for each in self.last if each in found]

    @property
    def cells(self) -> list[list[str]]:
        headings = self.headings
        return [[one_line(row.get(heading, "-")) for heading in headings] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers."""
        return [i > 0 and heading not in self.left for i, heading in enumerate(self.headings)]

    def text(self) -> str:
        """Aligned columns under the caption."""
        lines = [self.headings, *self.cells]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        rows = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines]
        return "\n".join([self.caption, *rows]).lstrip("\n")

    def markdown(self) -> str:
        head, *body = ("| " + " | ".join(map(markdown_text, row)) + " |" for row in [self.headings, *self.cells])
        rule = "|" + "".join("--:|" if numeric else ":--|" for numeric in self.numeric)
        return "\n".join([markdown_text(self.caption), "", head, rule, *body, ""])

    def latex(self) -> str:
        """A float that shrinks to the width of the line."""
        numeric = self.numeric

        def cell(text: str, number: bool) -> str:
            return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", latex_text(text)) if number else latex_text(text)

        head, *body = (" & ".join(map(cell, row, numeric)) + r" \\" for row in [self.headings, *self.cells])
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(self.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if number else 'l' for number in numeric)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"
