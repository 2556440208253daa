"""From a lock to an environment, through a store that holds each release once."""
