"""The one validator: from plain mappings to typed settings, or a UserError."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gil_lightning.config.parts import CUSTOM, REGRESSOR, ModelConfig, ObjectiveConfig, model_kinds
from gil_lightning.config.schema import DATA_KINDS, SHARED_WITH_MODEL, TARGET_FIELDS, RunConfig
from gil_lightning.data.settings import DataSource
from gil_lightning.utils import registry, rules
from gil_lightning.utils.errors import UserError
from gil_lightning.utils.rules import TEXT, checked, keys_of, one_of, optional


def _section(group: str, values: Any) -> dict[str, Any]:
    """A copy of a group's YAML, with Hydra's `_target_` under the name of the field that holds it."""
    target = TARGET_FIELDS[group]
    if not isinstance(values, Mapping):
        raise UserError(f"{group} must be a YAML mapping; see docs/extending.md.")
    # We call the target ourselves, with plain containers, so these two ask for what happens anyway.
    section = {key: value for key, value in values.items() if key not in ("_partial_", "_convert_")}
    if target in section:
        raise UserError(f"{group}.{target} is now {group}._target_: write `_target_: {section[target]}`.")
    if "_target_" in section:
        section[target] = TEXT.check(f"{group}._target_", section.pop("_target_"))
        section = {key: value for key, value in section.items() if key != "kind" or value == REGRESSOR}
    for key in ("_args_", "_recursive_"):
        if key in section:
            raise UserError(f"{group}.{key} is not supported: give each argument by its name.")
    section.setdefault("name", str(section.get(target) or section.get("kind") or group).rpartition(".")[2])
    return section


def parse_data(values: Any) -> DataSource:
    section = _section("data", values)
    schema = DATA_KINDS[one_of(*DATA_KINDS).check("data.kind", section.pop("kind", "flow"))]
    for required, key in (("function", "_target_"), ("path", "path")):
        if required in keys_of(schema) and section.get(required) is None:
            raise UserError(f"data={section['name']} needs data.{key}=...")
    if "options" not in schema.__dataclass_fields__:
        return schema(**checked(schema, section, "data."))
    options = {key: section.pop(key) for key in list(section) if key not in keys_of(schema)}
    if str(section.get("function")).startswith("gil_lightning."):
        options = {key: rules.NUMBER.check(f"data.{key}", value) for key, value in options.items()}
    fields: dict[str, Any] = checked(schema, section, "data.") | {"options": options}
    return schema(**fields)


def parse_model(values: Any) -> ModelConfig:
    section, kinds = _section("model", values), model_kinds()
    name = TEXT.check("model.name", section.pop("name"))
    for kind, spec in kinds.items():
        if section.get("module") == spec.target and "kind" not in section:
            section = {key: value for key, value in section.items() if key != "module"} | {"kind": kind}
    kind = one_of(*kinds, CUSTOM, REGRESSOR).check("model.kind", section.pop("kind", CUSTOM))
    if kind in kinds:
        return ModelConfig(name, kind, kinds[kind].checked("model", section))
    if section.get("module") is None:
        raise UserError(f"model={name} needs model._target_=...")
    module = TEXT.check("model._target_", section.pop("module"))
    digest = optional(TEXT).check("model.digest", section.pop("digest", None))
    return ModelConfig(name, kind, section, module, digest)


def parse_objective(values: Any) -> ObjectiveConfig:
    section = dict(values) if isinstance(values, Mapping) else {"kind": values}
    kinds = registry.objectives()
    kind = one_of(*kinds).check("objective.kind", section.pop("kind", None))
    return ObjectiveConfig(kind, kinds[kind].checked("objective", section))


def parse_run(values: Mapping[str, Any]) -> RunConfig:
    """A run's checked settings. Only a stored run has `revisions`; any other gets today's."""
    for key in SHARED_WITH_MODEL:  # also where the model lacks them: a wrong value is still wrong
        rules.PROBABILITY.check(key, values.get(key, 0))
    apart = ("data", "model", "objective", "loss_digest", "revisions", *SHARED_WITH_MODEL)
    own = {key: value for key, value in values.items() if key not in apart}
    run = RunConfig(
        **checked(RunConfig, own),
        data=parse_data(values.get("data")),
        model=parse_model(values.get("model")),
        objective=parse_objective(values.get("objective", RunConfig.objective.kind)),
        loss_digest=optional(TEXT).check("loss_digest", values.get("loss_digest")),
    )
    if (run.kind == "regression") != (run.model.kind == "two_layer"):
        raise UserError(
            f"model={run.model.name} cannot learn data={run.data.name}: "
            "data=regression and model=two_layer go with each other only."
        )
    stored = values.get("revisions", {})
    old = {role: int(stored[role]) for role, now in run.revisions.items() if stored.get(role, now) != now}
    return replace(run, old_revisions=old)
