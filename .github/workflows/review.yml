# Reviews a pull request when a maintainer comments `/review` on it.
name: review

on:
  issue_comment:
    types: [created]

permissions: {}

env:
  CHANGE: pr:${{ github.event.issue.number }}

jobs:
  # Anyone can comment.
  allowed:
    if: github.event.issue.pull_request && startsWith(github.event.comment.body, '/review')
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      allowed: ${{ steps.ask.outputs.allowed }}
    steps:
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.TVM_REPRO_REPOSITORY || github.repository }}
          ref: ${{ vars.TVM_REPRO_REF }}
          path: .tvm-repro
          persist-credentials: false
      - id: ask
        run: .tvm-repro/.github/allowed
        env:
          GITHUB_TOKEN: ${{ github.token }}

  # Runs a stranger's code, so it has no write token and no secret, and saves no cache.
  run:
    needs: allowed
    if: needs.allowed.outputs.allowed == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    concurrency: review-${{ github.event.issue.number }}
    outputs:
      report: ${{ steps.report.outputs.artifact-id }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.TVM_REPRO_REPOSITORY || github.repository }}
          ref: ${{ vars.TVM_REPRO_REF }}
          path: .tvm-repro
          persist-credentials: false
      - run: .tvm-repro/.github/install
      - uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/tvm-repro-cache
          key: tvm-repro-${{ runner.os }}-${{ runner.arch }}-
      # The event has the description, which this job has no token to ask for.
      - run: .tvm-repro/.github/guarded review "$CHANGE" --event "$GITHUB_EVENT_PATH" --budget 30m --out report
        env:
          TVM_REPRO_SANDBOX: docker
          TVM_REPRO_REPO: ${{ github.server_url }}/${{ github.repository }}.git
      - id: report
        if: ${{ !cancelled() && hashFiles('report/review.json') != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report
          overwrite: true

  # Runs none of it, and reads the report as data.
  publish:
    needs: run
    if: ${{ !cancelled() && needs.run.outputs.report != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    concurrency: publish-${{ github.event.issue.number }}
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.TVM_REPRO_REPOSITORY || github.repository }}
          ref: ${{ vars.TVM_REPRO_REF }}
          path: .tvm-repro
          persist-credentials: false
      - run: .tvm-repro/.github/install
      - uses: actions/download-artifact@v8
        with:
          name: report
          path: ${{ runner.temp }}/report
      - run: .tvm-repro/.github/guarded review "$CHANGE" --from "$RUNNER_TEMP/report" --post
        env:
          GITHUB_TOKEN: ${{ github.token }}
