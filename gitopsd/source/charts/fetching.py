"""One download of a chart, checked against its pin."""

from gitopsd.model.findings import failure
from gitopsd.model.helm.spec import ChartRef
from gitopsd.source.charts import classic, oci
from gitopsd.source.charts.credentials import Login
from gitopsd.source.charts.session import Session


def download(ref: ChartRef, login: Login) -> bytes:
    """The chart's archive. Raises Failure."""
    fetch = oci.download if ref.repository.startswith("oci://") else classic.download
    archive, digests = fetch(ref, Session(login))
    if ref.digest and ref.digest not in digests:
        message = (
            f"{ref.repository} serves {ref} as sha256:{' or '.join(sorted(digests))}, "
            "and not with the digest that is pinned"
        )
        hint = "If you changed the version, change the digest too. Else ask who replaced the chart."
        raise failure("source/chart-digest", message, hint)
    return archive
