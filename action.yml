name: tvm-repro
description: Puts tvm-repro on PATH and runs one of its commands, with its cache.
inputs:
  arguments:
    description: The command, such as `watch --budget 4h`. Split at spaces, and never read by a shell.
    default: ""
  cache:
    description: "`write` restores and saves the cache, `read` only restores it, and `none` does neither. Use `read` in a job that runs a stranger's code."
    default: read
outputs:
  status:
    description: The command's exit status.
    value: ${{ steps.command.outputs.status }}
runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/install"'
    - if: inputs.cache != 'none'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/tvm-repro-cache
        key: tvm-repro-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: tvm-repro-${{ runner.os }}-${{ runner.arch }}-
    - name: Run
      id: command
      if: inputs.arguments != ''
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        read -ra words <<<"${ARGUMENTS//$'\n'/ }"
        "$GITHUB_ACTION_PATH/.github/guarded" "${words[@]}"
    - if: ${{ !cancelled() && inputs.cache == 'write' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/tvm-repro-cache
        key: tvm-repro-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}
