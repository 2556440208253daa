# /// script
# dependencies = ["torch==2.16.0", "torchrl==0.15.0"]
# ///
"""With `split_trajs=True`, MultiSyncCollector gives an episode another id in each batch.

It adds the earlier workers' largest id to a worker's ids, which are unique already, and that offset grows from batch
to batch. Ids can also end up shared by different episodes.
"""

from functools import partial

from torchrl.collectors import MultiSyncCollector
from torchrl.envs import PendulumEnv, StepCounter


def pendulum(length):
    return PendulumEnv().append_transform(StepCounter(length))


if __name__ == "__main__":
    # The first worker's episodes last one step. The second worker stays in its first episode.
    makers = [partial(pendulum, 1), partial(pendulum, 99)]
    collector = MultiSyncCollector(makers, frames_per_batch=4, total_frames=12, split_trajs=True, cat_results=0)
    ids = [int(batch["collector", "traj_ids"][-1, 0]) for batch in collector]
    collector.shutdown()
    assert len(set(ids)) == 1, f"one episode has the ids {ids}"
