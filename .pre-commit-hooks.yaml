- id: gitopsd-plan
  name: gitopsd plan
  description: Says what the commit will do to the GPUs. Takes --fail-on VERDICT under args.
  language: python
  entry: gitopsd plan . --review --base HEAD --fail-on blocked
  pass_filenames: false
  # pre-commit lists no deleted file, and a deletion may be the worst change of all.
  always_run: true
  verbose: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: 3.2.0

- id: gitopsd-validate
  name: gitopsd validate
  description: Checks the repository's manifests and GPU set-up.
  language: python
  entry: gitopsd validate .
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: 3.2.0
