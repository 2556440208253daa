# Save as .github/workflows/check-pins.yml, with the owner and a commit of the pinproof that you use.
name: Check pins

on:
  pull_request:
    paths: [requirements.txt]
  # A cache that was saved on the default branch serves every pull request.
  push:
    branches: [main]
    paths: [requirements.txt]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          # With the history at hand, no token has to stay on disk while new releases run.
          fetch-depth: 0
          persist-credentials: false
      - id: pinproof
        uses: OWNER/pinproof@COMMIT
        with:
          pins: requirements.txt
          targets: tests
          arguments: --with .
      - if: ${{ failure() && steps.pinproof.outputs.reports }}
        uses: actions/upload-artifact@v7
        with:
          name: pinproof
          path: ${{ steps.pinproof.outputs.reports }}
