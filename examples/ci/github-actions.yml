# Save as .github/workflows/gitopsd.yml in your config repository. In place of OWNER and COMMIT,
# name where gitopsd is on your GitHub, and the commit to run. The job needs no cluster.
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
      - uses: OWNER/gitopsd@COMMIT
        with:
          fail-on: blocked  # not-assessed also fails what stops GPU jobs, or may
          review: true  # false where gitopsd itself syncs the repository
