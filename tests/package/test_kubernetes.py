"""The manifests of deploy/, checked by a package that is installed only for this suite."""

import os
import sys

from tests.package.installs import NEIGHBOURS, call
from tests.tooling.test_deploy import MANIFESTS, OBJECTS

VALIDATE = """
import kubernetes_validate, sys, yaml
for file in sys.argv[1:]:
    for each in yaml.safe_load_all(open(file)):
        print(kubernetes_validate.validate(each, "1.33", strict=True))
"""


def test_the_manifests_fit_the_schemas_of_kubernetes():
    checked = call(sys.executable, "-c", VALIDATE, *MANIFESTS, env=os.environ | {"PYTHONPATH": NEIGHBOURS})
    assert len(checked.splitlines()) == len(OBJECTS) == 8
