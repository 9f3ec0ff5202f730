"""The page for a review of all Syncs' drift, and what can be downloaded from it."""

from starlette.responses import Response

from gitopsd.reconcile import authoring
from gitopsd.report import json, review
from gitopsd.report.markdown import review as markdown
from gitopsd.web.paging import matches
from gitopsd.web.responses import Page
from gitopsd.web.visits import Visit, bad_request


def page(visit: Visit) -> Page | Response:
    since, start = visit.period("7d")
    reviews, search = visit.client.drift_review(start, live=False), visit.parameters.get("q", "")
    rows = review.rows(reviews)
    if search:
        rows = [row for row in rows if matches(search, _text(row))]
    match visit.parameters.get("format"):
        case "csv":
            return _download(review.as_csv(rows, reviews), "drift.csv", "text/csv")
        case "markdown":
            return _download(markdown.report(rows, reviews) + "\n", "drift.md", "text/markdown")
        case str():
            raise bad_request("format is csv or markdown", "Correct it in the address.")
    values = {
        "rows": rows,
        "since": since,
        "titles": review.TITLES,
        "tally": review.tally(rows, reviews),
        "caveats": list(review.caveats(reviews)),
    }
    return Page("review", json.drift_review(rows, reviews) if visit.wants_json else {}, values)


def patch(visit: Visit) -> Page | Response:
    target = visit.find(visit.parameters.get("object", ""))
    made = authoring.adoption_patch(visit.client, visit.sync, target)
    if visit.wants_json:
        return Page("", {"patch": made.decode(errors="replace")})
    return _download(made, f"{visit.sync.name}.patch", "text/x-diff")


def _text(row: review.Row) -> str:
    objects = (str(place.drift.object) for place in row.places)
    return " ".join((*objects, row.edit, *row.managers, *row.syncs))


def _download(content: str | bytes, name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=media_type)
