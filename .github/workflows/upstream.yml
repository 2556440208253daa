# Tries what upstream has released since the locks were written.
name: Upstream

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The committed matrix, with all that it leaves unpinned resolved as of today. Each job runs once with pre-releases
  # and once without, so that a release candidate cannot hide what users get now.
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        channel: [releases, pre-releases]
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install . && sudo apt-get update && sudo apt-get install --yes libosmesa6
      - id: run
        name: Run one shard
        env:
          SHARD: ${{ matrix.shard }}/4
          PRE: ${{ matrix.channel == 'pre-releases' && '--pre' || '' }}
        # Old releases fail beside some of today's for good, so findings are left to the comparison below.
        run: pinproof run --as-of today ${PRE:+"$PRE"} --shard "$SHARD" --out shard || [ $? != 2 ]
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.channel }}-${{ matrix.shard }}
          path: shard
          if-no-files-found: error

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        channel: [releases, pre-releases]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install .
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-${{ matrix.channel }}-*
          path: shards
      - uses: actions/cache/restore@v5
        with:
          path: previous
          key: upstream-${{ matrix.channel }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: upstream-${{ matrix.channel }}-
      - id: merge
        name: Merge the shards, and compare them with the last whole run
        run: |
          against=previous
          [ -d previous ] || against=reports/baseline
          code=0
          pinproof report shards/* --against "$against" --out merged || code=$?
          cat merged/report.md >>"$GITHUB_STEP_SUMMARY"
          if [ "$code" -le 1 ]; then
            mkdir -p previous
            cp merged/results.json previous/
            echo "keep=true" >>"$GITHUB_OUTPUT"
          fi
          exit "$code"
      - if: ${{ !cancelled() && steps.merge.outputs.keep }}
        uses: actions/cache/save@v5
        with:
          path: previous
          key: upstream-${{ matrix.channel }}-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ matrix.channel }}
          path: merged

  # The matrix pins torch and torchrl, so their own new releases need ranges. A failure that no known issue
  # covers fails the job.
  newest:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        pre: ["", --pre]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install . && sudo apt-get update && sudo apt-get install --yes libosmesa6
      - run: >-
          pinproof run catframes_buffer llm_dialogue prioritized_replay
          --pin 'torch>=2.16.0' --pin 'torchrl>=0.15.0' --as-of today ${{ matrix.pre }} --out newest
      - if: ${{ !cancelled() }}
        run: cat newest/report.md >>"$GITHUB_STEP_SUMMARY"
