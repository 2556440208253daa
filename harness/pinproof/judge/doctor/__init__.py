"""Works out what known issues and earlier results say about a set of versions. It runs nothing."""
