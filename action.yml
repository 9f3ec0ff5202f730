name: gitopsd plan
description: Says what a pull request will do to the GPUs, in a comment. Needs no cluster.
branding: {icon: cpu, color: green}

inputs:
  path:
    description: The repository's root, or one cluster's folder.
    default: .
  base:
    description: >-
      The Git ref or folder to compare with. By default the target of the pull request or merge
      queue, or the commit before a push.
    default: ""
  fail-on:
    description: >-
      Fail at this verdict or a worse one: blocked, disruptive, needs-approval, not-assessed or
      incomplete.
    default: blocked
  review:
    description: Set to false where gitopsd itself syncs the repository, to show what it will hold.
    default: "true"
  comment:
    description: Set to false to leave the plan in the job's summary alone.
    default: "true"
  token:
    description: "Writes the comment, for which it needs `pull-requests: write`."
    default: ${{ github.token }}

outputs:
  verdict:
    description: The verdict, such as disruptive or safe. Empty where no plan could be made.
    value: ${{ steps.plan.outputs.verdict }}
  markdown:
    description: The path of a file that holds the comment.
    value: ${{ steps.plan.outputs.markdown }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install gitopsd
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/gitopsd"
        "$RUNNER_TEMP/gitopsd/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        if ! command -v kustomize; then
          "$RUNNER_TEMP/gitopsd/bin/python" -I -m gitopsd.programs "$RUNNER_TEMP/gitopsd/bin" kustomize
        fi
    - id: plan
      name: Plan
      shell: bash
      # Inputs go through the environment, so that the shell never reads them as code.
      env:
        FOLDER: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
        REVIEW: ${{ inputs.review }}
        COMMENT: ${{ inputs.comment }}
        TOKEN: ${{ inputs.token }}
      run: |
        export PATH="$PATH:$RUNNER_TEMP/gitopsd/bin"
        "$RUNNER_TEMP/gitopsd/bin/python" -I "$GITHUB_ACTION_PATH/action/run.py"
