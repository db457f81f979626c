"""Reading `study.toml`: parameters with declared types and ranges, overrides, and the table of emotions."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from emolib.errors import EmolibError
from emolib.utils.paths import TEMPLATE_DIRECTORY

type Positive = Annotated[int, Field(gt=0)]
type NonNegative = Annotated[int, Field(ge=0)]
type PositiveFloat = Annotated[float, Field(gt=0)]
type Fraction = Annotated[float, Field(gt=0, lt=1)]
type NonEmpty[T] = Annotated[list[T], Field(min_length=1)]

STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class SimilarShare(BaseModel):
    model_config = STRICT
    neutrality: Fraction
    arousal: Fraction
    valence: Fraction


class Parameters(BaseModel):
    """Every parameter of the study. The shipped `study.toml` has the defaults and the descriptions."""

    model_config = STRICT
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    corpus: str
    scheduler: str
    front_ends: NonEmpty[str]
    codecs: list[str]

    emodb_audio: str
    crema_audio: str
    clips_per_speaker: NonNegative
    folds: Annotated[int, Field(ge=2)]
    emodb_folds: list[NonEmpty[str]]

    published_pairs: NonNegative
    unseen_pairs: Positive
    max_pairs: Positive
    similar_share: SimilarShare

    af_layers: NonEmpty[Positive]
    afl_layers: NonEmpty[Positive]
    epochs: Positive
    unseen_epochs: Positive
    batch_size: Positive
    learning_rate: PositiveFloat
    gradient_threshold: PositiveFloat

    codebook_size: Positive
    codebook_sizes: NonEmpty[Positive]
    kmeans_seeds: Positive
    dendrogram_clips: Annotated[int, Field(ge=2)]

    subvectors: NonEmpty[Positive]
    codeword_bits: NonEmpty[Annotated[int, Field(gt=0, le=16)]]
    operating_point: Annotated[list[Positive], Field(min_length=2, max_length=2)]
    operating_seeds: Positive
    svm_c: PositiveFloat

    shrinkages: NonEmpty[Annotated[float, Field(gt=0, le=1)]]
    labelled_clips: NonEmpty[Positive]
    label_draws: Positive

    budgets: NonEmpty[Annotated[int, Field(gt=0, le=4096)]]
    focuses: NonEmpty[Annotated[float, Field(ge=0)]]
    flattens: NonEmpty[Annotated[float, Field(ge=0, le=1)]]

    snapshot_steps: NonEmpty[Positive]
    training_variants: Annotated[int, Field(ge=1, le=9)]
    training_fractions: NonEmpty[Annotated[float, Field(gt=0, le=1)]]


class Emotion(BaseModel):
    model_config = STRICT
    neutral: bool
    arousal: Literal["low", "high"]
    valence: Literal["negative", "positive"]
    neg: bool
    spellings: list[str] = []


def find_project_directory() -> Path:
    """The nearest directory at or above the working directory that has a `study.toml`, else the shipped one."""
    directories = (Path.cwd(), *Path.cwd().parents)
    return next((directory for directory in directories if (directory / "study.toml").is_file()), TEMPLATE_DIRECTORY)


def load_parameters(
    quick: bool = False, overrides: Mapping[str, Any] | None = None, directory: Path | None = None
) -> dict[str, Any]:
    """All parameters: the shipped ones, then those of `directory` (default: the project's), then `overrides`."""
    values: dict[str, Any] = {}
    documents = [_read_document(path) for path in (TEMPLATE_DIRECTORY, directory or find_project_directory())]
    for document in documents:
        for section, content in document.items():
            if section not in ("emotions", "quick"):
                values |= content if isinstance(content, dict) else {section: content}
    for document in documents if quick else ():
        values |= document.get("quick", {})
    return validate_parameters(values | dict(overrides or {}))


def validate_parameters(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` checked against `Parameters`, with integers converted where a float is declared."""
    try:
        return Parameters.model_validate(values).model_dump()
    except ValidationError as errors:
        error = errors.errors()[0]
        name = str(error["loc"][0])
        if name not in Parameters.model_fields:
            matches = difflib.get_close_matches(name, Parameters.model_fields, 1)
            hint = "".join(f" Did you mean {match}?" for match in matches)
            raise EmolibError(f"there is no parameter {name!r} in study.toml.{hint}") from None
        location = ".".join(map(str, error["loc"]))
        raise EmolibError(f"{name} = {values.get(name)!r} is not valid ({location}: {error['msg']})") from None


def load_emotions(directory: Path | None = None) -> dict[str, dict[str, Any]]:
    """The `[emotions]` table of `directory` (default: the project's), or the shipped one if it has none."""
    directory = directory or find_project_directory()
    table = _read_document(directory).get("emotions") or _read_document(TEMPLATE_DIRECTORY)["emotions"]
    try:
        emotions = TypeAdapter(dict[str, Emotion]).validate_python(table)
    except ValidationError as errors:
        error = errors.errors()[0]
        location = ".".join(map(str, ("emotions", *error["loc"])))
        raise EmolibError(f"{directory / 'study.toml'}: {location}: {error['msg']}") from None
    return {name.casefold(): emotion.model_dump() for name, emotion in emotions.items()}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """`name=value` assignments, with values in TOML syntax; a string needs no quotes."""
    overrides = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise EmolibError(f"{assignment!r} is not name=value (write lists without spaces: budgets=[8,16])")
        try:
            overrides[name] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[name] = text
    return overrides


def _read_document(directory: Path) -> dict[str, Any]:
    path = directory / "study.toml"
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise EmolibError(f"{path}: {error}") from None
