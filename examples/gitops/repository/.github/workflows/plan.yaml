# Fails a pull request whose sizes would be refused, or would need a restart that it does not approve.
name: plan
on:
  pull_request:
    paths: ["boxes/**"]
permissions:
  contents: read
jobs:
  plan:
    runs-on: self-hosted  # It has boxctl, and reaches the API server.
    steps:
      - uses: actions/checkout@v4
      - env:
          NAMESPACE: dev
          PLANNER_KUBECONFIG: ${{ secrets.PLANNER_KUBECONFIG }}  # With a token of box-planner.
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv PLANNER_KUBECONFIG >"$KUBECONFIG")
          boxctl plan -n "$NAMESPACE" -f boxes/
