# Save as .github/workflows/gitopsd.yml in your config repository, and set the repository
# variable GITOPSD_URL to gitopsd's Git URL, with @COMMIT after it to pin a version.
# The job needs no cluster and no credentials for one.
name: gitopsd

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: gitopsd-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        env:
          GITOPSD_URL: ${{ vars.GITOPSD_URL }}
        run: pip install "git+${GITOPSD_URL:?set the repository variable GITOPSD_URL}"
      - name: Plan
        # HEAD is the pull request merged into its target, which is HEAD's first parent.
        # Exit 1 only means that something changes.
        run: |
          code=0
          gitopsd plan . --base "$(git rev-parse HEAD^1)" -o markdown > "$RUNNER_TEMP/plan.md" || code=$?
          cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
          test "$code" -le 1
      - name: Annotate
        if: ${{ !cancelled() }}
        run: gitopsd validate . -o github
      - name: Comment
        # A fork's token may not comment. Its plan is in the job's summary.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          ours='.user.login == "github-actions[bot]" and (.body | contains("<!-- gitopsd plan -->"))'
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq ".[] | select($ours) | .id" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent -X PATCH "$ISSUES/comments/$id" -F "body=@$RUNNER_TEMP/plan.md"
          else
            gh api --silent "$ISSUES/$NUMBER/comments" -F "body=@$RUNNER_TEMP/plan.md"
          fi
