"""Programs for transformers, sentence-transformers and peft, on tiny random models."""

import peft
import sentence_transformers
import torch
import transformers as hf

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghijklmnopqrstuvwxyz", "."]
TEXTS = ["a b c d e .", "x y"]
TOKENS = torch.tensor([[5, 9, 3, 17, 30, 8], [0, 0, 21, 4, 11, 6]])
BATCH = {"input_ids": TOKENS, "attention_mask": (TOKENS > 0).long()}
LABELS = TOKENS.masked_fill(TOKENS == 0, -100)
SPECIAL = {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}


def tokenizer():
    return hf.BertTokenizer(vocab={word: index for index, word in enumerate(WORDS)})


def gpt2():
    config = hf.GPT2Config(n_embd=16, n_layer=2, n_head=2, initializer_range=0.3, **SPECIAL)
    return hf.GPT2LMHeadModel(config)


def llama():
    config = hf.LlamaConfig(num_key_value_heads=1, tie_word_embeddings=True, **SIZES, **SPECIAL)
    return hf.LlamaForCausalLM(config)


def reloaded(model, **options):
    model.save_pretrained("model")
    return type(model).from_pretrained("model", **options)


def step(model, **inputs):
    output = model(**inputs)
    output.loss.backward()
    gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    return output.loss, output.logits, gradients


def generations(model, **inputs):
    ways = [{}, {"num_beams": 3}, {"do_sample": True, "top_p": 0.9, "repetition_penalty": 1.2}]
    return [model.generate(**inputs, **way, max_new_tokens=6) for way in ways]


def case_gpt2():
    model = reloaded(gpt2())
    assert model.lm_head.weight is model.transformer.wte.weight
    return step(model, **BATCH, labels=TOKENS), generations(model, **BATCH)


def case_llama():
    model = reloaded(llama())
    return step(model, **BATCH, labels=LABELS), generations(model, **BATCH)


def case_mixture_of_experts():
    config = hf.MixtralConfig(num_key_value_heads=1, num_local_experts=4, **SIZES, **SPECIAL)
    return step(reloaded(hf.MixtralForCausalLM(config)), **BATCH, labels=LABELS)


def case_bfloat16():
    model = reloaded(llama().to(torch.bfloat16))
    assert model.dtype == torch.bfloat16
    return model.state_dict(), model.generate(**BATCH, max_new_tokens=2)


def case_t5():
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = hf.T5Config(decoder_start_token_id=0, **sizes, **SPECIAL)
    model = reloaded(hf.T5ForConditionalGeneration(config))
    return step(model, **BATCH, labels=LABELS), generations(model, **BATCH)


def case_roberta():
    model = reloaded(hf.RobertaForMaskedLM(hf.RobertaConfig(**SIZES, **SPECIAL)))
    return step(model, **BATCH, labels=LABELS)


def case_vit():
    config = hf.ViTConfig(image_size=8, patch_size=4, **SIZES)
    model = reloaded(hf.ViTForImageClassification(config))
    return step(model, pixel_values=torch.rand(2, 3, 8, 8), labels=torch.tensor([0, 1]))


def case_whisper():
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = hf.WhisperConfig(
        d_model=16,
        num_mel_bins=4,
        max_source_positions=8,
        decoder_start_token_id=1,
        begin_suppress_tokens=None,
        **{f"{half}_{name}": sizes[name] for half in ("encoder", "decoder") for name in sizes},
        **SPECIAL,
    )
    model, sound = reloaded(hf.WhisperForConditionalGeneration(config)), torch.rand(2, 4, 16)
    return step(model, input_features=sound, labels=LABELS), model.generate(sound, max_length=6)


def case_pipeline():
    model = hf.BertForMaskedLM(hf.BertConfig(**SIZES, **SPECIAL)).eval()
    return hf.pipeline("fill-mask", model, tokenizer=tokenizer())("a b [MASK] d")


def case_trainer():
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(3, 32, (12, 6))]

    def train(checkpoint=None):
        arguments = hf.TrainingArguments(
            "run",
            per_device_train_batch_size=4,
            learning_rate=1e-3,
            max_steps=4,
            save_steps=2,
            logging_steps=1,
            gradient_checkpointing=True,
        )
        trainer = hf.Trainer(gpt2(), arguments, train_dataset=rows)
        trainer.train(checkpoint)
        losses = [entry["loss"] for entry in trainer.state.log_history[:-1]]
        return losses, trainer.evaluate(rows)["eval_loss"]

    whole, resumed = train(), train("run/checkpoint-2")
    assert whole == resumed
    return whole


def case_sentence_transformers():
    hf.BertModel(hf.BertConfig(**SIZES, **SPECIAL)).save_pretrained("model")
    tokenizer().save_pretrained("model")
    model = sentence_transformers.SentenceTransformer("model")
    vectors = model.encode(TEXTS, normalize_embeddings=True)
    return vectors, model.similarity(vectors, vectors)


def case_lora():
    config = peft.LoraConfig(r=2, lora_dropout=0.1, task_type="CAUSAL_LM")
    model = peft.get_peft_model(reloaded(llama()), config).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        loss, _, _ = step(model, **BATCH, labels=LABELS)
        optimizer.step()
    model.save_pretrained("adapter")
    loaded = peft.PeftModel.from_pretrained(hf.LlamaForCausalLM.from_pretrained("model"), "adapter")
    return loss, loaded(**BATCH).logits, loaded.merge_and_unload().state_dict()
