"""The manual's commands that these tests do not run as they stand, each with its reason.

Every other command is run. Those of gitopsd in this list are still parsed by the command line.
"""

import re

NOT_RUN = {
    r"helm ": "needs chart repositories, and a kubelet to run the operators",
    r"docker ": "needs a container engine and a registry",
    r"pip ": "needs a package index; the tests run in such an installation",
    r"make ": "would run these tests, the demo or the benchmark again; the target must exist",
    r"kubectl .*(port-forward|rollout status)": "needs a kubelet to run the controller's pods",
    r"gitopsd (run|ui|demo)\b": "keeps running; tests/cli and tests/web start these",
    r"gitopsd .*--wait\b": "waits for operators, and none runs here; tests/cli covers the flag",
}

DRY_RUN = {
    r"kubectl delete -k ": "would remove the CRDs, and wait for a namespace controller",
}


def listed(table, command):
    return next((pattern for pattern in table if re.match(pattern, command)), None)
