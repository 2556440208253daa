# Save as .github/workflows/check-pins.yml, with the owner and a commit of the pinproof that you use.
name: Check pins

on:
  pull_request:
  # A cache that was saved on the default branch serves every pull request.
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: pinproof
        uses: OWNER/pinproof@COMMIT
      - if: ${{ failure() && steps.pinproof.outputs.reports }}
        uses: actions/upload-artifact@v7
        with:
          name: pinproof
          path: ${{ steps.pinproof.outputs.reports }}
