import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.native import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LINES = (ROOT / "deploy/requirements.txt").read_text().splitlines()
PINS = dict(line.split("==") for line in LINES if not line.startswith("#"))
PINS = {canonicalize_name(name): version for name, version in PINS.items()}
# Kerberos has no wheels, and the image has no compiler.
EXTRAS = PROJECT["optional-dependencies"].keys() - {"benchmarks", "dev", "test", "kerberos"}
IMAGE = {
    "python_version": "3.11",
    "python_full_version": "3.11.0",
    "sys_platform": "linux",
    "extra": "",
}


def unmet(texts):
    wanted = [Requirement(text) for text in texts]
    return [
        str(each)
        for each in wanted
        if each.name != "ri-stream"
        and (not each.marker or each.marker.evaluate(IMAGE))
        and not ((pin := PINS.get(canonicalize_name(each.name))) and pin in each.specifier)
    ]


def test_pinned_versions_satisfy_the_project_and_its_extras():
    extras = [text for extra in EXTRAS for text in PROJECT["optional-dependencies"][extra]]
    assert unmet(PROJECT["dependencies"] + extras) == []
    assert unmet(["numpy<1", "not-pinned"]) == ["numpy<1", "not-pinned"]


def test_image_installs_only_the_pinned_versions_and_checks_that_they_suffice():
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    assert f"FROM python:{IMAGE['python_version']}-slim" in dockerfile
    assert "--no-deps -r /source/deploy/requirements.txt /source" in dockerfile
    assert "pip check" in dockerfile
