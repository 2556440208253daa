"""The texts and dialogues that the properties draw."""

from hypothesis import strategies as st
from reference import message

# A check draws only twenty examples, so the awkward texts are drawn as often as arbitrary ones.
texts = st.sampled_from(["", " ", "Привет", "你好", "مرحبا", "🙂", "a\nb", "{{ x }}"]) | st.text(max_size=8)
messages = st.builds(message, st.sampled_from(["system", "user", "assistant"]), texts)
dialogues = st.lists(messages, min_size=1, max_size=4)
