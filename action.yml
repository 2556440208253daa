name: pinproof check
description: Run your tests under a pull request's old and new pins, and say whether the update is safe.

inputs:
  pins:
    description: The pin file that the pull request changes, such as requirements.txt or uv.lock.
    required: true
  targets:
    description: Scenarios, pytest files or folders, or scripts. By default, those of [tool.pinproof].
    default: ""
  base:
    description: The commit that holds the old pins. Where there is none, or it lacks the file, any failure fails the step.
    default: ${{ github.event.pull_request.base.sha }}
  fail-on:
    description: Kinds of difference that fail the step, such as `value,warning`. Also output, time and memory.
    default: ""
  arguments:
    description: More arguments for `pinproof check`, quoted as in a shell.
    default: ""
  python-version:
    description: The Python that pinproof runs on, and that cells use unless something names another. 3.11 or newer.
    default: "3.11"

outputs:
  verdict:
    description: safe, regressed or inconclusive. Empty if the input was refused.
    value: ${{ steps.check.outputs.verdict }}
  reports:
    description: The folder with comment.md, results.json, report.html and the logs.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install pinproof
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # The job's own environment is left as it is. In a container, this Python then cannot find its library.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/pinproof"
        "$RUNNER_TEMP/pinproof/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/pinproof-cache
        key: pinproof-${{ runner.os }}-${{ runner.arch }}-${{ inputs.python-version }}-${{ hashFiles(inputs.pins) }}
        restore-keys: pinproof-${{ runner.os }}-${{ runner.arch }}-${{ inputs.python-version }}-

    # Inputs reach the script as variables, so a file or branch name is never run as code.
    - id: check
      name: Check the new pins
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PINS: ${{ inputs.pins }}
        TARGETS: ${{ inputs.targets }}
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        export PINPROOF_CACHE_DIR="$RUNNER_TEMP/pinproof-cache"
        # The cache and its archive must both fit in a runner's 14 GB, and the archive in a repository's 10 GB.
        export PINPROOF_DISK_BUDGET_GB="${PINPROOF_DISK_BUDGET_GB:-6}"
        reports=$(mktemp -d "$RUNNER_TEMP/pinproof-reports.XXXXXX")
        echo "reports=$reports" >>"$GITHUB_OUTPUT"
        words=(check --json --out "$reports" --head "$PINS")
        if [ -n "$BASE" ]; then
          if ! git cat-file -e "$BASE^{commit}" 2>/dev/null; then
            git fetch --quiet --no-tags --depth=1 origin -- "$BASE"
            BASE=$(git rev-parse FETCH_HEAD)
          fi
          if git cat-file -e "$BASE:./$PINS" 2>/dev/null; then
            words+=(--base "$BASE:./$PINS")
            [ -z "$FAIL_ON" ] || words+=("--fail-on=$FAIL_ON")
          else
            echo "The base commit has no such pin file, so there are no old pins and any failure fails this step."
          fi
        fi
        python="$RUNNER_TEMP/pinproof/bin/python"
        "$python" -I -c 'import shlex, sys; print(*shlex.split(sys.argv[1]), sep="\n")' "$TARGETS $ARGUMENTS" >"$reports/words"
        while IFS= read -r word; do [ -z "$word" ] || words+=("$word"); done <"$reports/words"

        code=0
        "$python" -I -m pinproof "${words[@]}" >"$reports/check.json" || code=$?
        if [ -f "$reports/comment.md" ]; then
          tee -a "$GITHUB_STEP_SUMMARY" <"$reports/comment.md"
        else
          echo "pinproof gave no verdict (exit code $code). The log of this step says why." >>"$GITHUB_STEP_SUMMARY"
        fi
        "$python" -I -c 'import json, sys; print("verdict=" + json.load(sys.stdin).get("verdict", ""))' \
          <"$reports/check.json" >>"$GITHUB_OUTPUT"
        exit "$code"

    # A pull request's cache serves that pull request alone, and many of them would push out the default branch's.
    # So one is saved only where there was none to restore.
    - if: >-
        !cancelled() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true'
        && (github.event_name != 'pull_request' || !steps.cache.outputs.cache-matched-key)
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/pinproof-cache
        key: ${{ steps.cache.outputs.cache-primary-key }}
