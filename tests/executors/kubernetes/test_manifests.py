import importlib.util
import runpy
from functools import cache
from pathlib import Path

import jsonpath
import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from parsearch.executors.kubernetes import resources
from parsearch.executors.kubernetes.settings import ClusterSettings, WorkerBounds

CLUSTER = Path(__file__).parents[3] / "cluster"


def closed(schema):
    """Refuse unknown fields, which the API server would drop in silence."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


@cache
def validator(kind):
    (package,) = importlib.util.find_spec("dask_kubernetes").submodule_search_locations
    path = Path(package, f"operator/deployment/helm/dask-kubernetes-operator/crds/{kind.lower()}.yaml")
    (version,) = yaml.load(path.read_text(), yaml.CSafeLoader)["spec"]["versions"]
    return jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"]))


def kustomized(folder):
    """The objects of a folder by kind, with its patches applied."""
    kustomization = yaml.safe_load((CLUSTER / folder / "kustomization.yaml").read_text())
    loaded = [yaml.safe_load((CLUSTER / folder / name).read_text()) for name in kustomization["resources"]]
    objects = {manifest["kind"]: manifest for manifest in loaded}
    for patch in kustomization["patches"]:
        jsonpath.patch.apply(yaml.safe_load(patch["patch"]), objects[patch["target"]["kind"]])
    return objects


def settings(**changes):
    return ClusterSettings(**{"name": "search", "image": "parsearch:1", "tls_secret": "keys", **changes})


def test_manifests_are_what_the_code_defines():
    for path, text in runpy.run_path(str(CLUSTER / "render.py"))["manifests"]().items():
        assert (CLUSTER / path).read_text() == text, f"{path} is out of date: run `make manifests`"


@pytest.mark.parametrize(
    ("folder", "kind"),
    [
        ("standing", "DaskCluster"),
        ("standing", "DaskAutoscaler"),
        ("job", "DaskJob"),
        ("job", "DaskAutoscaler"),
    ],
)
def test_manifests_fit_the_operators_schemas(folder, kind):
    validator(kind).validate(kustomized(folder)[kind]["spec"])


@pytest.mark.parametrize(
    "change", [{"imagePulPolicy": "Never"}, {"livenessProbe": {"httpGet": {"port": 8788}}}], ids=str
)
def test_the_schemas_catch_mistakes(change):
    spec = resources.dask_cluster(settings())["spec"]
    spec["worker"]["spec"]["containers"][0].update(change)
    with pytest.raises(jsonschema.ValidationError):
        validator("DaskCluster").validate(spec)


@given(
    threads=st.integers(1, 64),
    memory=st.sampled_from(["512Mi", "1.5Gi", "2G"]),
    cpu=st.sampled_from([None, 0.25, 1]),
    volumes=st.dictionaries(st.sampled_from(["/data", "/more", "/a b"]), st.sampled_from(["one", "two"])),
    secrets=st.lists(st.just("bucket"), max_size=1),
    env=st.dictionaries(st.sampled_from(["HOME", "SEED"]), st.text() | st.integers()),
)
def test_any_settings_fit_the_schema(**changes):
    spec = resources.dask_cluster(settings(**changes))["spec"]
    validator("DaskCluster").validate(spec)
    worker = spec["worker"]["spec"]
    volumes = [volume["name"] for volume in worker["volumes"]]
    assert sorted(volumes) == sorted({mount["name"] for mount in worker["containers"][0]["volumeMounts"]})


@pytest.mark.parametrize("folder", ["standing", "job"])
def test_every_pod_is_confined_and_needs_tls(folder):
    objects = kustomized(folder)
    pods = jsonpath.findall("$..[?@.containers]", objects)
    assert len(pods) == (3 if folder == "job" else 2)
    for pod in pods:
        assert pod["securityContext"]["runAsNonRoot"] and not pod["automountServiceAccountToken"]
        for container in pod["containers"] + pod.get("initContainers", []):
            env = {entry["name"]: entry.get("value") for entry in container["env"]}
            assert env["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] == "True"
            assert container["name"] == "scheduler" or env["DASK_SCHEDULER_ADDRESS"].startswith("tls://")
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert set(container["resources"]["limits"]) == {"cpu", "memory"}
    assert jsonpath.findall("$..service.type", objects) == ["ClusterIP"]
    name = objects["DaskAutoscaler"]["spec"]["cluster"]
    assert name == objects["DaskJob" if folder == "job" else "DaskCluster"]["metadata"]["name"]
    assert objects["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"] == {"dask.org/cluster-name": name}


def test_the_role_reads_no_secret_and_enters_no_pod():
    rules = yaml.safe_load((CLUSTER / "namespace/role.yaml").read_text())["rules"]
    verbs = {resource: rule["verbs"] for rule in rules for resource in rule["resources"]}
    assert verbs["secrets"] == ["create"]
    assert verbs["pods"] == ["list"]
    assert "pods/exec" not in verbs


def test_a_users_value_is_not_expanded():
    spec = resources.dask_cluster(settings(env={"NOTE": "$(HOME)"}))["spec"]
    assert {"name": "NOTE", "value": "$$(HOME)"} in spec["worker"]["spec"]["containers"][0]["env"]


def test_customize_edits_each_pod():
    def customize(role, pod):
        pod["nodeSelector"] = {"pool": role}

    spec = resources.dask_cluster(settings(customize=customize))["spec"]
    assert [spec[role]["spec"]["nodeSelector"]["pool"] for role in spec] == ["scheduler", "worker"]


@pytest.mark.parametrize(("given", "bounds"), [(4, (4, 4)), ("4", (4, 4)), ((0, 8), (0, 8)), ("1:8", (1, 8))])
def test_worker_bounds(given, bounds):
    assert WorkerBounds.parse(given) == WorkerBounds(*bounds)
