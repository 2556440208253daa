# /// script
# dependencies = ["torch==2.16.0", "torchrl==0.15.0"]
# ///
"""With `skip_done_states=True`, SACLoss values the state after a truncated step at an action of zero.

The option masks the actor by `done`, but the target drops the next value only where the step is `terminated`.
So a time limit bootstraps from Q(s', 0) and a log-probability of 0, which the policy never chose.
"""

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.modules import MLP, IndependentNormal, NormalParamExtractor, ProbabilisticActor, ValueOperator
from torchrl.objectives import SACLoss

errors = []
for skip in (False, True):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(1, 2), NormalParamExtractor())
    network[0].weight.data.zero_()
    network[0].bias.data = torch.tensor([5.0, -20.0])  # The action is 5, with next to no noise.
    module = TensorDictModule(network, ["observation"], ["loc", "scale"])
    actor = ProbabilisticActor(module, ["loc", "scale"], distribution_class=IndependentNormal)
    critic = ValueOperator(MLP(in_features=2, out_features=1, depth=0), in_keys=["observation", "action"])
    loss = SACLoss(actor, critic, target_entropy=-1, alpha_init=1e-6, skip_done_states=skip)
    ones, done = torch.ones(2, 1), torch.tensor([[False], [True]])
    after = {"observation": ones, "reward": ones, "done": done, "terminated": torch.zeros_like(done)}
    batch = TensorDict({"observation": ones, "action": ones, "next": after}, [2])
    loss(batch)
    errors.append(batch["td_error"])

# The two steps differ only in that the second is truncated, so all four errors should be equal.
assert torch.allclose(*errors, atol=1e-2), f"TD errors without and with skip_done_states: {errors}"
