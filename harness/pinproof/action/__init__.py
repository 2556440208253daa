"""The steps of the GitHub Action. Each is a process of its own, so that the one that runs tests never has the token."""
