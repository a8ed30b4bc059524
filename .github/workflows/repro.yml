# Answers an issue when a maintainer adds the label `repro` or comments `/repro`.
name: repro

on:
  issues:
    types: [labeled]
  issue_comment:
    types: [created]

permissions: {}

jobs:
  # Anyone can comment, and an issue template can add a label.
  allowed:
    if: >-
      !github.event.issue.pull_request &&
      (github.event.label.name == 'repro' || startsWith(github.event.comment.body, '/repro'))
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
    concurrency: repro-${{ github.event.issue.number }}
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
      # The event has the text that the maintainer saw, whatever was edited since.
      - id: triage
        run: .tvm-repro/.github/guarded triage "$GITHUB_EVENT_PATH" --budget 4h --out report
        env:
          TVM_REPRO_SANDBOX: docker
          TVM_REPRO_REPO: https://github.com/apache/tvm.git
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report
          overwrite: true

  # Runs none of it, and reads the report as data.
  publish:
    needs: run
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    concurrency: publish-${{ github.event.issue.number }}
    permissions:
      contents: read
      issues: write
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
      - run: .tvm-repro/.github/guarded triage "$ISSUE" --from "$RUNNER_TEMP/report" --post
        env:
          ISSUE: ${{ github.event.issue.number }}
          GITHUB_TOKEN: ${{ github.token }}
