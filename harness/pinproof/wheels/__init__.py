"""Makes a wheel of each package that comes from a folder, from git or from a URL."""
