"""Lists every window of steps that a slice sampler may draw from a ring buffer. Steps are numbered as they arrive."""

from __future__ import annotations

Window = tuple[int, ...]


def episode_of_each_step(lengths: list[int]) -> list[int]:
    return [episode for episode, length in enumerate(lengths) for _ in range(length)]


def stored_episodes(lengths: list[int], capacity: int) -> list[Window]:
    """Return the steps of each episode that are left once the ring has dropped the oldest."""
    episodes: dict[int, list[int]] = {}
    for step, episode in list(enumerate(episode_of_each_step(lengths)))[-capacity:]:
        episodes.setdefault(episode, []).append(step)
    return [tuple(steps) for steps in episodes.values()]


def windows(episodes: list[Window], size: int, left: int = 0, right: int = 0) -> set[Window]:
    """A window may hang over its episode by `left` steps at the start and `right` at the end, and is cut there."""
    return {
        steps[max(start, 0) : start + size]
        for steps in episodes
        for start in range(-left, len(steps) - size + right + 1)
    }


def windows_or_whole_episodes(episodes: list[Window], size: int) -> set[Window]:
    return windows(episodes, size) | {steps for steps in episodes if len(steps) < size}
