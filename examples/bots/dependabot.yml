# Save as .github/dependabot.yml. In a project with a uv.lock, the ecosystem is `uv`.
version: 2
updates:
  - package-ecosystem: pip
    directory: /
    schedule:
      interval: weekly
    # pinproof's locks record old releases on purpose.
    exclude-paths:
      - constraints/**
    groups:
      # These releases work only with each other's contemporaries, so they move in one pull request.
      torchrl:
        patterns: [torch, torchrl, tensordict]
