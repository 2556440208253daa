"""A real Hugging Face tokenizer, built in place so that nothing is downloaded."""

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

# torchrl uses a tokenizer's own template only if it has a `generation` block, and ChatML otherwise.
CHAT_TEMPLATE = (
    "{% for turn in messages %}[{{ turn.role }}]"
    "{% if turn.role == 'assistant' %}{% generation %}{{ turn.content }}{% endgeneration %}"
    "{% else %}{{ turn.content }}{% endif %}"
    "[end]{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)


def build() -> PreTrainedTokenizerFast:
    """Build a tokenizer with no merges and no characters in its vocabulary, so that each byte becomes one token."""
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    bytewise = Tokenizer(models.BPE(vocabulary, merges=[], byte_fallback=True))
    return PreTrainedTokenizerFast(tokenizer_object=bytewise, chat_template=CHAT_TEMPLATE)
