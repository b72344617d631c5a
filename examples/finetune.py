"""Fine-tune MiniLM to tell cooking from astronomy, with Hugging Face's `Trainer`.

    python -m tinygrad_lite examples/finetune.py

This is an ordinary transformers program, which runs on PyTorch too. It needs a `torch` to be
installed (`pip install ./as_torch` will do), and then transformers and accelerate. The first run
downloads about 90 MB of weights.
"""

import argparse

from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
HELD_OUT = 4  # of each topic
TOPICS = {
    "cooking": [
        "Simmer the lentils until they are soft.",
        "Knead the dough and leave it to rise.",
        "This soup needs more salt.",
        "Roast the carrots with a little honey.",
        "Whisk the eggs before adding the milk.",
        "A sharp knife makes short work of onions.",
        "Let the steak rest for five minutes.",
        "Rinse the rice until the water runs clear.",
        "Grate some cheese over the pasta.",
        "The cake sank because the oven was cold.",
        "Fry the garlic gently in butter.",
        "Marinate the chicken overnight.",
    ],
    "astronomy": [
        "The comet returns every seventy years.",
        "A red giant has used up the hydrogen in its core.",
        "Saturn's rings are mostly ice.",
        "The telescope found a faint galaxy.",
        "The Moon always shows us the same face.",
        "Light cannot escape from a black hole.",
        "Meteors are best seen after midnight.",
        "The nebula is a nursery for stars.",
        "Mars has two small moons.",
        "The eclipse lasted four minutes.",
        "A pulsar spins many times a second.",
        "Neptune's orbit is nearly a circle.",
    ],
}


def main():
    parser = argparse.ArgumentParser(description="Fine-tune MiniLM to classify sentences.")
    parser.add_argument("--output", default="finetuned", help="the folder for the model")
    folder = parser.parse_args().output

    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(
        MODEL, id2label=dict(enumerate(TOPICS))
    )
    training, held_out = [], []
    for label, sentences in enumerate(TOPICS.values()):
        rows = [{**tokenizer(sentence), "label": label} for sentence in sentences]
        training += rows[:-HELD_OUT]
        held_out += rows[-HELD_OUT:]

    arguments = TrainingArguments(
        folder, num_train_epochs=5, learning_rate=1e-4, logging_steps=2, save_strategy="no"
    )
    trainer = Trainer(model, arguments, train_dataset=training, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()

    result = trainer.predict(held_out)
    correct, total = (result.predictions.argmax(-1) == result.label_ids).sum(), len(held_out)
    print(f"held-out accuracy: {correct / total:.0%} ({correct} of {total})")


if __name__ == "__main__":
    main()
