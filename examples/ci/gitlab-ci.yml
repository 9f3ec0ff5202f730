# Add to .gitlab-ci.yml in your config repository, and set two CI/CD variables:
#   GITOPSD_URL         gitopsd's Git URL, with @COMMIT after it to pin a version
#   GITOPSD_NOTE_TOKEN  a masked project access token (role Reporter, scope api), since the job's
#                       own token may not comment. Without it the plan is only an artifact.
# The job needs no cluster and no credentials for one.
gitopsd-plan:
  image: python:3.12
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  before_script:
    - apt-get update -qq && apt-get install -y -qq jq
    - pip install "git+${GITOPSD_URL:?set the CI/CD variable GITOPSD_URL}"
  script:
    - |
      # Leave out --review where gitopsd itself syncs the repository.
      code=0
      gitopsd plan . --review --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --fail-on blocked \
        -o markdown > plan.md || code=$?
    - |
      if [ -n "$GITOPSD_NOTE_TOKEN" ]; then
        api() { curl --fail --silent --show-error --header "PRIVATE-TOKEN: $GITOPSD_NOTE_TOKEN" "$@"; }
        notes="$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
        me=$(api "$CI_API_V4_URL/user" | jq .id)
        id=$(api "$notes?per_page=100" | jq --argjson me "$me" \
          'map(select(.author.id == $me and (.body | contains("<!-- gitopsd plan -->"))))[0].id // empty')
        if [ -n "$id" ]; then
          api --request PUT --data-urlencode body@plan.md "$notes/$id" > /dev/null
        else
          api --data-urlencode body@plan.md "$notes" > /dev/null
        fi
      fi
    - test "$code" -eq 0
  artifacts:
    when: always
    expose_as: gitopsd plan
    paths: [plan.md]
