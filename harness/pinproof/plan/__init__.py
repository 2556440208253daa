"""From targets and manifests to the cells that should run."""
