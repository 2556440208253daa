"""One reader for each tool's lock. A lock lists packages for every platform, and a reader picks those for one."""
