"""An interactive tour of a neural network. Start it with `marimo run examples/tour.py`.

This notebook holds the prose and the controls. `tour_parts` has a module for what each shows.
"""

import marimo

__generated_with = "0.26.1"
app = marimo.App(
    width="medium",
    app_title="A tour of a neural network",
    css_file="tour_parts/style.css",
    html_head_file="tour_parts/head.html",
)

with app.setup:
    import itertools
    import time

    import marimo as mo
    import matplotlib
    from tour_parts import backward, descent, forward, learning, scoring
    from tour_parts.page import CountingButton, choice, controls, slider

    CLASSES = {f"Class {k}": k for k in range(3)}

    matplotlib.rcParams["svg.fonttype"] = "none"  # The browser sets text faster.


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # A tour of a neural network

    A network **guesses**, a loss **scores** the guess, gradient descent **improves** it, and
    backpropagation **finds the gradients** that descent needs. Here is one small experiment for
    each. `tinygrad_lite` computes the numbers as you move the controls. They are rounded to three
    digits, so your own arithmetic may differ a little.

    ## 1. Follow an input through a network

    Two numbers go in, pass through two hidden units, and come out as a probability for each of
    three classes. Go through the steps, by clicking or with the arrow keys, and check the
    arithmetic as you go.
    """)
    return


@app.cell(hide_code=True)
def _():
    x1 = slider("Input x₁", -3, 3, 0.1, value=1)
    x2 = slider("Input x₂", -3, 3, 0.1, value=2)
    activation = choice("Activation", forward.ACTIVATIONS)
    step = choice("Step", list(forward.STEPS))
    controls([x1, x2], [activation], [step])
    return activation, step, x1, x2


@app.cell(hide_code=True)
def _(activation, step, x1, x2):
    forward.show(step.value, [x1.value, x2.value], activation.value)
    return


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## 2. Score a prediction

    A **loss** says how bad a prediction is. L1 is its distance from the truth, and mean squared
    error (MSE) squares that distance. Cross-entropy is −log of the probability given to the true
    class. A loss's **pull** is how fast it falls as the true class's logit rises, and that is what
    the network learns from. Drag the prediction all the way to the wrong answer, and watch which
    loss keeps pulling.
    """)
    return


@app.cell(hide_code=True)
def _():
    classes = choice("Mode", {"Two classes": 2, "Three classes": 3})
    prediction = slider("Probability of the true class", 0.001, 0.999, 0.001, value=0.7)
    # Not a `mo.ui.array`, in which a quick change to one slider can displace that to another.
    logit0, logit1, logit2 = [
        slider(f"Logit {k}", -6, 6, 0.1, value=value) for k, value in enumerate([0, 2, 0])
    ]
    truth = choice("The truth is", CLASSES, "Class 1")
    # A cell that names a slider is drawn again whenever that moves, and would lose key presses.
    rows_by_mode = {2: [[classes], [prediction]], 3: [[classes, truth], [logit0, logit1, logit2]]}
    return classes, logit0, logit1, logit2, prediction, rows_by_mode, truth


@app.cell(hide_code=True)
def _(classes, rows_by_mode):
    controls(*rows_by_mode[classes.value])
    return


@app.cell(hide_code=True)
def _(classes, logit0, logit1, logit2, prediction, truth):
    if classes.value == 2:
        _panel = scoring.two_classes(prediction.value)
    else:
        _panel = scoring.three_classes([logit0.value, logit1.value, logit2.value], truth.value)
    mo.output.replace(_panel)
    return


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## 3. Walk downhill

    The smallest network is a line, *y* = *w x* + *b*. Its **cost** is its MSE on the data, here
    four points, so every pair [*w*, *b*] has a height, and together they form a bowl. The
    **gradient** points uphill. Move the point and look for the bottom yourself, then let gradient
    descent find it. Does a learning rate of 0.6 get there sooner?
    """)
    return


@app.cell(hide_code=True)
def _():
    get_taken, set_taken = mo.state(0)  # The steps of the walk so far.

    def _restart(_):
        set_taken(0)

    weight = slider("Weight w", -descent.EDGE, descent.EDGE, 0.1, value=-3, on_change=_restart)
    bias = slider("Bias b", -descent.EDGE, descent.EDGE, 0.1, value=2, on_change=_restart)
    rate = slider("Learning rate", 0.02, 0.6, 0.02, value=0.1, on_change=_restart)
    walk = mo.ui.run_button("success", label="Walk downhill")
    once = CountingButton(label="Take one step", on_change=lambda n: set_taken(lambda k: k + n))
    back = mo.ui.button(label="Back to the start", on_change=_restart)
    controls([weight, bias, rate], [walk, once, back])
    return bias, get_taken, rate, set_taken, walk, weight


@app.cell(hide_code=True)
def _(bias, get_taken, rate, set_taken, walk, weight):
    _places = descent.descend(weight.value, bias.value, rate.value)
    _path = list(itertools.islice(_places, get_taken() + 1))
    if walk.value:
        # Steps shrink as the bowl flattens, so later frames cover more of them.
        while _steps := list(itertools.islice(_places, max(1, len(_path) // 2))):
            mo.output.replace(descent.show(_path))
            time.sleep(0.05)
            _path += _steps
        set_taken(len(_path) - 1)
    mo.output.replace(descent.show(_path))
    return


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## 4. Send the gradient backward

    Descent needs a gradient for every weight. The network of part 1 has 15 weights and biases, and
    the first ones reach the loss only through all that follows them. **Backpropagation** starts at
    the loss and works back one layer at a time, with nothing harder than multiplying and adding.
    """)
    return


@app.cell(hide_code=True)
def _():
    get_trained, set_trained = mo.state(0)  # The steps of training so far.

    def untrain(_):
        set_trained(0)

    example_x1 = slider("Input x₁", -3, 3, 0.1, value=2, on_change=untrain)
    example_x2 = slider("Input x₂", -3, 3, 0.1, value=1.5, on_change=untrain)
    label = choice("True class", CLASSES, on_change=untrain)
    bend = choice("Activation", forward.ACTIVATIONS, on_change=untrain)
    step_back = choice("Step back", list(backward.STEPS))
    controls([example_x1, example_x2], [bend, label], [step_back])
    return bend, example_x1, example_x2, get_trained, label, set_trained, step_back, untrain


@app.cell(hide_code=True)
def _(bend, example_x1, example_x2, label):
    example = backward.Example([example_x1.value, example_x2.value], label.value, bend.value)
    return (example,)


@app.cell(hide_code=True)
def _(example, step_back):
    backward.show(step_back.value, example)
    return


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ### Check a gradient with a nudge

    A gradient makes a promise: move this weight a little, and the loss moves that many times as
    much. Test it without any calculus. Nudge one weight, run the network again, and divide the
    change in the loss by the nudge. Then try a smaller nudge.
    """)
    return


@app.cell(hide_code=True)
def _():
    chosen = mo.ui.dropdown(list(learning.WEIGHTS), "w₁₁", label="**Weight or bias**")
    nudge = choice("Nudge", {str(size): size for size in (1, 0.1, 0.01, 0.001)})
    controls([chosen, nudge])
    return chosen, nudge


@app.cell(hide_code=True)
def _(chosen, example, nudge):
    learning.check(example, chosen.value, nudge.value)
    return


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ### Take a step

    Now walk downhill as in part 3, but in 15 directions at once: move every weight a little
    against its gradient. Can a step be too bold? Make class 2 the true one, and try a rate of 0.5.
    """)
    return


@app.cell(hide_code=True)
def _(set_trained, untrain):
    pace = slider("Learning rate", 0.01, 1, 0.01, value=0.02, on_change=untrain)
    update = CountingButton(
        kind="success", label="Update the weights", on_change=lambda n: set_trained(lambda k: k + n)
    )
    reset = mo.ui.button(label="Reset the weights", on_change=untrain)
    controls([pace], [update, reset])
    return (pace,)


@app.cell(hide_code=True)
def _(chosen, example, get_trained, pace):
    learning.learn(example, chosen.value, pace.value, get_trained())
    return


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ### The same in code

    Each step ran the four parts of this tour, with `loss_fn = F.cross_entropy`. Training a large
    network repeats the same lines over many examples.

    ```python
    optimizer.zero_grad()
    logits = model(x)  # 1
    loss = loss_fn(logits, y)  # 2
    loss.backward()  # 4
    optimizer.step()  # 3
    ```

    To see the steps of part 4 for a model of your own, print its `explain.backward_trace`.
    """)
    return


if __name__ == "__main__":
    app.run()
