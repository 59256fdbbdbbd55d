"""Saves a tiny chat model for Transformers, with one token a letter: tiny_checkpoint.py FOLDER."""

import sys

from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

letters = models.BPE({chr(code): code for code in range(128)}, [])
tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(letters))
tokenizer.chat_template = "{% for message in messages %}{{ message.content }}{% endfor %}"
tokenizer.save_pretrained(sys.argv[1])
config = AutoConfig.for_model(
    "llama",
    vocab_size=128,
    hidden_size=256,
    intermediate_size=512,
    num_hidden_layers=4,
    num_attention_heads=4,
    max_position_embeddings=1 << 20,
    eos_token_id=None,
)
AutoModelForCausalLM.from_config(config).save_pretrained(sys.argv[1])
