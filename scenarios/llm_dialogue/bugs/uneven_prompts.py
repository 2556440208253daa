# /// script
# dependencies = ["torch==2.16.0", "torchrl==0.15.0", "tensordict==0.15.7", "transformers==5.27.1", "jinja2"]
# ///
"""With input_mode="tokens", ChatEnv cannot reset on prompts of different lengths. The other modes can."""

from tensordict import TensorDict, set_list_to_stack
from tokenizers import Tokenizer, models
from torchrl.envs.llm import ChatEnv
from transformers import PreTrainedTokenizerFast

# Any tokenizer will do. This one makes a token of each byte, and needs no download.
bytewise = models.BPE({f"<0x{byte:02X}>": byte for byte in range(256)}, merges=[], byte_fallback=True)
tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(bytewise))

with set_list_to_stack(True):
    env = ChatEnv(input_mode="tokens", batch_size=[2], tokenizer=tokenizer)
    env.reset(TensorDict(query=["Hi", "Hello"], batch_size=[2]))
