"""What `reproduce` found, with all that a reader needs to judge it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.metadata import version

from nextplace.evaluation.setup import listed
from nextplace.experiments.papers import tables
from nextplace.experiments.papers.findings import DataSet, Finding
from nextplace.experiments.papers.plans import Plan
from nextplace.experiments.papers.request import Request
from nextplace.util.tables import as_markdown, as_text, markdown_text
from nextplace.util.terminal import printable

EVERY_SETTING = "Every setting"


@dataclass(repr=False)
class Reproduction:
    """What `reproduce` found. Print it, or take its tables.

    Attributes:
        files: By data set, what to call its input.
        failures: A line for each fit or data set that failed. The tables hold the rest.
        skipped: A line for each part that was not asked for, or that the data cannot bear.

    Example:
        >>> import nextplace
        >>> city = nextplace.simulate(users=10, places=30, checkins=1000)
        >>> result = nextplace.reproduce("mactp", {"c": city}, only=["comparison"], models=["markov"])
        >>> result.failures
        []
    """

    request: Request
    files: dict[str, str]
    skipped: list[str]
    data_sets: list[DataSet] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def plan(self) -> Plan:
        return self.request.plan

    @property
    def is_empty(self) -> bool:
        """Whether no fit finished, but for the `favourites` that come unasked."""
        finished = {each.row.model for data in self.data_sets for each in data.findings if each.fits}
        wanted = {row.model for row, _ in self.request.rows} - {"favourites"} or {"favourites"}
        return finished.isdisjoint(wanted)

    @property
    def facts(self) -> dict[str, str]:
        """What was run, on what."""
        request, capped = self.request, dict[float, dict[str, None]]()
        for row, settings in request.rows:
            if seconds := getattr(settings, "max_seconds", None):
                capped.setdefault(seconds, {})[row.label] = None
        caps = [f"{seconds:g} s for each fit of {', '.join(labels)}." for seconds, labels in capped.items()]
        seeds = f"{request.seed} for the protocol and every model."
        if repeated := {row.label: None for row, _ in request.rows if len(request.seeds_of(row)) > 1}:
            more = ", ".join(map(str, range(request.seed + 1, request.seed + request.seeds)))
            seeds += f" Also {more} for {', '.join(repeated)}."
        return {
            **{f"Data set {name}": files or "A log in memory" for name, files in self.files.items()},
            "Settings": listed(request.given) or "The defaults",
            "Seeds": seeds,
            "Time caps": " ".join([*caps, "No other fit has one."]) if caps else "None",
        }

    @property
    def omissions(self) -> list[str]:
        """What the tables lack."""
        return [*map(printable, self.failures), *self.skipped]

    @property
    def every_setting(self) -> dict[str, str]:
        """The protocol's, then each model's. A variant has those that differ from its model's."""
        found = {"protocol": listed(self.request.rules().model_dump())}
        first: dict[str, Finding] = {}
        for finding in (each for data in self.data_sets for each in data.findings):
            row, base = finding.row, first.setdefault(finding.row.model, finding)
            if finding is base:
                swept = {key: "swept" for key in finding.settings if row.swept and key == row.swept[0]}
                found[row.label] = listed(finding.settings | swept)
            elif row.label not in found:
                changes = {
                    key: value for key, value in finding.settings.items() if value != base.settings[key]
                }
                found[row.label] = f"as {base.row.label}" + f", but {listed(changes)}" * bool(changes)
        return found

    def tables(self) -> list[tables.ResultTable]:
        """The paper's tables, as measured here.

        Returns:
            Each table's `title`, `frame` and `note`.

        Example:
            >>> import nextplace
            >>> city = nextplace.simulate(users=10, places=30, checkins=1000)
            >>> result = nextplace.reproduce("mactp", {"c": city}, only=["comparison"], models=["markov"])
            >>> list(result.tables()[1].frame.index)
            ['markov', 'favourites']
        """
        return tables.every_table(self.plan, self.data_sets)

    def to_markdown(self) -> str:
        """All the tables as one document, which also says what was run and what is missing.

        Returns:
            Markdown, with a heading for each table.

        Example:
            >>> import nextplace
            >>> city = nextplace.simulate(users=10, places=30, checkins=1000)
            >>> result = nextplace.reproduce("mactp", {"c": city}, only=["comparison"], models=["markov"])
            >>> "| markov" in result.to_markdown()
            True
        """

        def bullets(lines: Iterable[str]) -> str:
            return "".join(f"- {markdown_text(line)}\n" for line in lines)

        facts = {"Made by": f"nextplace {version('nextplace')}"} | self.facts
        parts = [
            f"# {self.plan.title}\n",
            bullets([*_lines(facts), *self.omissions]),
            *(
                f"## {markdown_text(title)}\n\n{as_markdown(frame, note)}"
                for title, frame, note in self.tables()
            ),
            f"## {EVERY_SETTING}\n\n{bullets(_lines(self.every_setting))}",
        ]
        return "\n".join(parts)

    def __repr__(self) -> str:
        parts = [f"{title}\n{as_text(frame)}\n{note}".strip() for title, frame, note in self.tables()]
        return "\n\n".join(["\n".join(_lines(self.facts)), *parts, "\n".join(self.omissions)]).strip()


def _lines(facts: dict[str, str]) -> list[str]:
    return [f"{name}: {value}" for name, value in facts.items()]
