"""What every other package uses: errors, limits, files, requirement strings and the terminal."""
