"""The settings of network analyses. The `network` verb's options are made from them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from surveytao.config.base import Settings
from surveytao.config.cells import AnyCase, List, Names, Pairs
from surveytao.errors import InputError, listing, suggest

# A file or, from Python, a DataFrame.
Table = Annotated[Any, BeforeValidator(lambda x: Path(x) if isinstance(x, str) else x)]
Year = Annotated[int | None, Field(ge=1800, le=2200)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Analysis(Settings):
    seed: int = Field(default=1, ge=0, lt=2**32)
    """The same seed gives the same result."""

    @property
    def files(self) -> list[Path]:
        return [value for name, value in self if isinstance(value, Path) and name != "fit"]

    @property
    def needs_fit(self) -> bool:
        """Whether it has nothing else to work on."""
        return False

    def choose_fit(self, models: list[str]) -> str | None:
        """The name of the study's opinion model that it uses. Raises ValueError if in doubt."""
        if (fit := getattr(self, "fit", None)) is not None:
            if str(fit) not in models:
                raise ValueError(f"{str(fit)!r} is not among the opinion models: {listing(models)}")
            return str(fit)
        if self.needs_fit and len(models) != 1:
            raise ValueError(f"say under fit which opinion model to use: {listing(models)}")
        return models[0] if self.needs_fit else None


class OnFit(Analysis):
    fit: Path | None = None
    """A fit's folder. In a study, the name of an opinion model."""
    dimension: int | None = Field(default=None, ge=1)
    """Which dimension of a fit that has several."""
    first_year: Year = None
    """The first year of the trajectories to compare."""
    last_year: Year = None
    """Their last year."""
    draws: int = Field(default=500, ge=2, le=10_000)
    """How many posterior draws to use, evenly spaced."""


class OnNetwork(OnFit):
    edges: Table = None
    """A table with the columns source and target."""
    matrix: Table = None
    """Or an adjacency matrix, in which an empty cell is unknown."""
    graphml: Path | None = None
    """Or a GraphML file."""
    nodes: Table = None
    """A table with the column id and any attributes. Isolates are listed here."""
    directed: bool = False
    """Ties run from source to target."""
    weight: str | None = None
    """The column of the ties' strengths, negative for hostile ties. By default all are 1."""
    negative: Table = None
    """A second table of ties, all hostile. They replace friendly ones."""
    source_column: str = "source"
    """The column of senders."""
    target_column: str = "target"
    """The column of receivers."""
    id_column: str = "id"
    """The column that names the nodes."""
    keep: Annotated[dict[str, str], Pairs] = {}
    """Keep only the edges with COLUMN=VALUE, or COLUMN=A,B."""
    year: Year = None
    """The year of dated ties and of opinion. By default, the latest of each."""
    country_codes: Annotated[Literal["iso", "cow"] | None, AnyCase] = None
    """The scheme of the country codes to join to a fit: iso or cow."""
    aliases: Annotated[dict[str, str], Pairs] = {}
    """Your own labels, as LABEL=COUNTRY."""
    url: str | None = None
    """In a study, where to download the file of ties."""
    sha256: Annotated[str | None, AnyCase] = Field(default=None, pattern="^[0-9a-f]{64}$")
    """In a study, that file's checksum."""
    units: List = ()
    """Units of your own that the aliases mean and the fit lacks."""
    ties: Annotated[Literal["levels", "comovement", "items"] | None, AnyCase] = None
    """With no file of ties, build them: levels (the default), comovement or items."""
    rule: Annotated[Literal["threshold", "nearest", "signed"], AnyCase] = "threshold"
    """Which pairs are tied: threshold, nearest or signed."""
    threshold: float | None = Field(default=None, ge=0)
    """The widest gap in levels, or the weakest correlation, that makes a tie."""
    neighbours: int = Field(default=4, ge=1)
    """How many ties each node chooses under the rule nearest."""
    alpha: float = Field(default=0.025, gt=0, le=0.5)
    """The chance that two unrelated countries, or items, are tied."""
    relative: bool = False
    """For comovement, first take away the mean movement of all countries."""
    counts: Table = None
    """For ties between items, a table of counts."""
    respondents: Table = None
    """Or a table with a row for each respondent and a column for each item."""
    items: Names = ()
    """Which items. By default, the most asked that were asked together."""

    @property
    def tie_file(self) -> Any:
        return next((f for f in (self.edges, self.matrix, self.graphml) if f is not None), None)

    @property
    def needs_fit(self) -> bool:
        return self.tie_file is None and self.ties != "items"

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = "edges", "matrix", "graphml", "ties"
        if len(given := [name for name in sources if getattr(self, name) is not None]) > 1:
            raise ValueError(f"give only one of {listing(given)}")
        if (self.url or self.sha256) and self.tie_file is None:
            raise ValueError("with url or sha256, say under edges where to keep the file")
        if self.url and not self.sha256:
            raise ValueError("a url needs a sha256, so that a changed file is noticed")
        if self.edges is None and (self.keep or self.negative is not None):
            raise ValueError("keep and negative go with edges")
        if self.ties != "items" and not (self.counts is None and self.respondents is None):
            raise ValueError("counts and respondents go with ties: items (--ties items)")
        return self


class Build(OnNetwork):
    """Build a network on each posterior draw, and give each tie's probability.

    With ties of your own and a fit, measure how alike neighbours' opinions are.
    """


class Census(OnNetwork):
    """Count dyads and triads: reciprocity, transitivity, Simmelian ties and balance."""


class Describe(OnNetwork):
    """Degrees, paths, centrality, small-worldness, the friendship paradox and ego networks."""

    attribute: str | None = None
    """A node attribute, of two values or numeric, whose perception bias to measure."""
    ego: str | None = None
    """Describe only this node, its neighbours and the ties among them."""


class Cohesion(OnNetwork):
    """Connectivity, cut points, bridges and cohesive blocks."""

    blocks: bool = True
    """Find the connectivity and the cohesive blocks, which are slow in large networks."""


class Communities(OnNetwork):
    """Partition the nodes, or find cores and overlapping subgroups."""

    method: Annotated[
        Literal[
            "leiden", "girvan-newman", "factions", "cores", "cliques", "n-cliques", "n-clans",
            "edge-betweenness",
        ],
        AnyCase,
    ] = "leiden"  # fmt: skip
    """leiden, girvan-newman, factions, cores, cliques, n-cliques, n-clans or edge-betweenness."""
    groups: int | None = Field(default=None, ge=1, le=100)
    """How many factions (2 by default), or where to cut Girvan-Newman."""
    resolution: float = Field(default=1, gt=0)
    """Above 1, Leiden finds smaller communities."""
    distance: int = Field(default=2, ge=1)
    """The n of n-cliques and n-clans."""
    min_size: int = Field(default=3, ge=1)
    """The smallest clique to list."""


class Cluster(OnFit):
    """Cluster countries' trajectories, or the rows of a table."""

    data: Table = None
    """In place of a fit, a table with a row for each thing to cluster."""
    id_column: str = "id"
    """Its column of names."""
    features: Names = ()
    """Its columns to use. By default, all the others."""
    standardise: bool = False
    """Give each column unit variance."""
    centre: bool = False
    """Subtract each row's mean, to compare shapes and not levels."""
    method: Annotated[
        Literal[
            "ward", "single", "complete", "average", "centroid", "divisive", "k-means",
            "k-medians", "k-medoids", "k-modes", "spectral", "gaussian", "t", "dbscan", "optics",
            "hdbscan", "grid",
        ],
        AnyCase,
    ] = "ward"  # fmt: skip
    """ward, single, complete, average, centroid, divisive, k-means, k-medians, k-medoids,
    k-modes, spectral, gaussian, t, dbscan, optics, hdbscan or grid."""
    groups: int | None = Field(default=None, ge=1, le=100)
    """How many clusters. By default, the criterion chooses."""
    max_groups: int = Field(default=8, ge=2, le=100)
    """The most that it may choose."""
    criterion: Annotated[Literal["silhouette", "davies-bouldin", "dunn", "bic"] | None, AnyCase] = (
        None
    )
    """silhouette (the default), davies-bouldin, dunn, or bic (the default for mixtures)."""
    radius: float | None = Field(default=None, gt=0)
    """DBSCAN's radius, the spectral kernel's width or the side of a grid cell."""
    min_points: int = Field(default=5, ge=2)
    """How many points make a neighbourhood dense."""
    draws: int = Field(default=100, ge=2, le=10_000)
    """How many posterior draws to cluster again."""

    @property
    def needs_fit(self) -> bool:
        return self.data is None

    @model_validator(mode="after")
    def _choices_agree(self) -> Self:
        if self.criterion == "bic" and self.method not in ("gaussian", "t"):
            raise ValueError("bic belongs to the mixtures, gaussian and t")
        if self.groups and self.method in ("dbscan", "optics", "hdbscan", "grid"):
            raise ValueError(f"{self.method} finds the number of groups by itself")
        if self.fit and self.data is not None:
            raise ValueError("give only one of fit, data")
        return self


class Label(OnNetwork):
    """Label the nodes that have no label, and cross-validate beside features alone."""

    attribute: str | None = None
    """The nodes' column of labels. By default label or, with a fit, opinion."""
    classes: int | None = Field(default=None, ge=2, le=20)
    """Cut a numeric attribute into this many equal classes. Opinion has 3 by default."""
    method: Annotated[Literal["relational", "iterative", "belief"], AnyCase] = "belief"
    """relational, iterative or belief."""
    features: Names = ()
    """The nodes' columns that predict labels."""
    words: str | None = None
    """A column of words, each of which is a feature."""
    potentials: Table = None
    """For belief, a matrix with a row and a column for each label. By default it is learned."""
    folds: int = Field(default=5, ge=2, le=100)
    """Of the cross-validation."""


class Mag(OnNetwork):
    """Fit a multiplicative attribute graph, and compare its simulations with the network."""

    features: Names
    """The nodes' categorical columns."""
    simulations: int = Field(default=20, ge=0, le=1000)
    """Graphs to draw from the model and from each baseline."""


class Generate(Analysis):
    """Draw a multiplicative attribute graph with binary attributes."""

    size: int = Field(ge=2, le=5_000_000)
    """The number of nodes."""
    attributes: int = Field(ge=1, le=40)
    """The number of attributes."""
    share: Probability = 0.5
    """The probability that an attribute is 1."""
    affinity: Annotated[
        tuple[Probability, Probability, Probability, Probability],
        BeforeValidator(lambda x: x.split(",") if isinstance(x, str) else x),
    ]
    """The affinities of the values 0-0, 0-1, 1-0 and 1-1, as in 0.2,0.5,0.5,0.9."""
    directed: bool = False
    """Draw each direction by itself."""


ANALYSES: dict[str, type[Analysis]] = {
    kind.__name__.lower(): kind
    for kind in (Build, Describe, Census, Cohesion, Communities, Cluster, Label, Mag, Generate)
}


def parse_analysis(name: str, values: dict[str, Any], where: str = "") -> Analysis:
    if name not in ANALYSES:
        raise InputError(
            f"{where}{': ' * bool(where)}the analysis must be one of {listing(ANALYSES, 30)}, "
            f"not {name!r}.{suggest(name, ANALYSES)}"
        )
    return ANALYSES[name].parse({k: v for k, v in values.items() if v is not None}, where)


def _entry(values: Any) -> Any:
    """A study's entry names its kind under `analysis`, which is build by default."""
    if not isinstance(values, dict | None):
        return values
    values = dict(values or {})
    try:
        analysis = parse_analysis(str(values.pop("analysis", "build")).lower(), values)
    except InputError as error:  # so that the message gains the file and the entry's name
        raise ValueError(str(error).removesuffix(".")) from None
    for name, field in type(analysis).model_fields.items():
        if field.annotation is Any and not isinstance(getattr(analysis, name), Path | None):
            raise ValueError(f"{name} must be the name of a file")
    return analysis


Entry = Annotated[SerializeAsAny[Analysis], BeforeValidator(_entry)]
