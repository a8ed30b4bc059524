# Runs the corpus every night, bisects what changed, and fails on a new failure.
name: watch

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      afresh:
        description: Go on without last night's baseline, as the first run must
        type: boolean

permissions: {}
concurrency: watch

jobs:
  watch:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    permissions:
      contents: read
    outputs:
      report: ${{ steps.report.outputs.artifact-id }}
      key: ${{ steps.baseline.outputs.cache-primary-key }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.TVM_REPRO_REPOSITORY || github.repository }}
          ref: ${{ vars.TVM_REPRO_REF }}
          path: .tvm-repro
          persist-credentials: false
      # Last night's baseline takes the place of the committed one, until that is changed.
      - id: baseline
        uses: actions/cache/restore@v6
        with:
          path: baseline.json
          key: baseline-${{ hashFiles('baseline.json') }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: baseline-${{ hashFiles('baseline.json') }}-
      # GitHub drops caches, and starting afresh would hide all that broke since.
      - id: lost
        if: ${{ steps.baseline.outputs.cache-matched-key == '' && !inputs.afresh }}
        run: |
          if [ ! -f baseline.json ]; then
            echo "::error::There is no baseline. Commit the baseline.json of the last report artifact, or start this workflow by hand with afresh."
            exit 1
          fi
          echo "::warning::No baseline is cached, so this run compares with the committed baseline.json."
      - run: .tvm-repro/.github/install
      - id: cache
        uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/tvm-repro-cache
          key: tvm-repro-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: tvm-repro-${{ runner.os }}-${{ runner.arch }}-
      - run: .tvm-repro/.github/guarded watch --budget 3h
      - if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
        uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/tvm-repro-cache
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - id: report
        if: ${{ !cancelled() && hashFiles('out/matrix.json') != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          overwrite: true
          path: |
            out
            baseline.json

  # Runs no repro. It is on once the variable TVM_REPRO_GITHUB names the repository of the corpus's issues.
  publish:
    needs: watch
    if: ${{ !cancelled() && needs.watch.outputs.report != '' && vars.TVM_REPRO_GITHUB != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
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
      - run: tvm-repro publish --from "$RUNNER_TEMP/report/out" --post
        env:
          GITHUB_TOKEN: ${{ secrets.TVM_REPRO_TOKEN || github.token }}
          TVM_REPRO_GITHUB: ${{ vars.TVM_REPRO_GITHUB }}

  # The baseline moves only after its news is out, so a post that failed is tried again the next night.
  keep:
    needs: [watch, publish]
    if: ${{ !cancelled() && needs.watch.outputs.report != '' && contains(fromJSON('["success", "skipped"]'), needs.publish.result) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: {}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: report
      - uses: actions/cache/save@v6
        with:
          path: baseline.json
          key: ${{ needs.watch.outputs.key }}
