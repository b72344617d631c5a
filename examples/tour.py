"""An interactive tour of a neural network. Start it with `marimo run examples/tour.py`."""

import marimo

__generated_with = "z.26.1"
app = marimo.App(width="medium", app_title="A tour of a neural network")

with app.setup:
    import base64
    import io
    import itertools
    import time
    from collections import OrderedDict

    import marimo as mo
    import matplotlib
    from matplotlib.figure import Figure

    import tinygrad_lite as torch
    import tinygrad_lite.nn.functional as F
    from tinygrad_lite import explain, nn

    CONFIDENT = 0.9
    LEVEL = 1e-3  # Descent has arrived when the gradient is shorter than this.
    EDGE = 4.0  # The map of the bowl runs from -EDGE to EDGE along each weight.
    POINTS = torch.tensor([[-1, -2.5], [0, -1.5], [1, 0.5], [2, 3.5]], dtype=torch.float64)

    matplotlib.rcParams["svg.fonttype"] = "none"  # The browser sets text faster.


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # A tour of a neural network

    A network **guesses**, a loss **scores** the guess, and gradient descent **improves** it. Here
    is one small experiment for each. `tinygrad_lite` computes the numbers as you move the controls.

    ## 1. Follow an input through a network

    Two numbers go in, pass through two hidden units, and come out as a probability for each of
    three classes. Click through the steps and check the arithmetic as you go.
    """)
    return


@app.function
def classifier(activation):
    """A 2-2-3 network with weights that are easy to check, under which any class can win."""
    model = nn.Sequential(OrderedDict(z=nn.Linear(2, 2), h=activation(), logits=nn.Linear(2, 3)))
    model.load_state_dict(
        {
            "z.weight": torch.tensor([[1.0, -1.0], [1.0, 1.0]]),
            "z.bias": torch.tensor([0.0, -2.0]),
            "logits.weight": torch.tensor([[2.0, -1.0], [-1.0, 2.0], [-1.0, -2.0]]),
            "logits.bias": torch.tensor([1.0, 0.0, 2.0]),
        }
    )
    return model


@app.cell(hide_code=True)
def _():
    x1 = slider("Input x₁", -3, 3, 0.1, value=1)
    x2 = slider("Input x₂", -3, 3, 0.1, value=2)
    activation = mo.ui.radio(
        {"ReLU": nn.ReLU, "Sigmoid": nn.Sigmoid}, "ReLU", inline=True, label="**Activation**"
    )
    _names = ["Input", "Weighted sums", "Hidden units", "Logits", "Probabilities"]
    step = mo.ui.radio({name: k for k, name in enumerate(_names)}, "Input", True, label="**Step**")
    controls([x1, x2], [step, activation])
    return activation, step, x1, x2


@app.cell(hide_code=True)
def _(activation, step, x1, x2):
    _model = classifier(activation.value)
    _x = torch.tensor([float(x1.value), float(x2.value)])
    _trace = explain.forward_trace(_model, _x)

    def _diagram(ax):
        ax.set_position((0, 0, 1, 1))
        _trace.plot(ax, step=step.value).set_title("")

    panel(
        "network",
        picture("The network, with one step lit", _diagram, (6.4, 3)),
        mo.md(describe_step(_model, _x, step.value)),
    )
    return


@app.function
def describe_step(model, x, step):
    """What happens at one step of the forward pass, with its arithmetic, as Markdown."""
    sums = model.z(x)
    hidden = model.h(sums)
    logits = model.logits(hidden)
    probabilities = logits.softmax(0)

    if step == 0:
        title, lines = f"The input is {vector(x)}", []
        idea = (
            "These two numbers are all that the network sees. Each line in the diagram carries "
            "one value to a unit on its right, and multiplies it by a **weight** on the way.\n\n"
            "Choose **Weighted sums** to take the first step."
        )
    elif step == 1:
        title = f"The weighted sums are {vector(sums)}"
        idea = "A hidden unit multiplies each input by its weight, then adds its own **bias**."
        lines = weighted_sums(["z₁", "z₂"], model.z, x)
    elif step == 2:
        title = f"The hidden units give {vector(hidden)}"
        relu = isinstance(model.h, nn.ReLU)
        idea = (
            "**ReLU** keeps a positive sum and turns any other into 0."
            if relu
            else "**Sigmoid** squeezes any sum between 0 and 1, so a unit dims but stays on."
        ) + " Without this bend, the two layers could do no more than one."
        lines = [
            f"h{i} = {'ReLU' if relu else 'sigmoid'}({short(z)}) = **{short(h)}**"
            + (", so this unit is **off**" if h == 0 else "")
            for i, z, h in zip("₁₂", sums.tolist(), hidden.tolist(), strict=True)
        ]
    elif step == 3:
        title = f"The logits are {vector(logits)}"
        idea = "Each class takes its own weighted sum of the hidden units: a score, or **logit**."
        lines = weighted_sums(["class 0", "class 1", "class 2"], model.logits, hidden)
    else:
        best = [str(k) for k in range(3) if torch.isclose(logits[k], logits.max())]
        title = f"Class {best[0]} wins" if len(best) == 1 else f"Classes {' and '.join(best)} tie"
        idea = (
            "**Softmax** raises *e* to each logit and divides by the total, so the three add up "
            "to 1. Can you find an input for which each of the other classes wins?"
        )
        total = short(logits.exp().sum().item())
        lines = [
            f"class {k} = exp({short(logit)}) / {total} = **{p:.1%}**"
            for k, (logit, p) in enumerate(torch.stack([logits, probabilities], 1).tolist())
        ]
    return f"### {title}\n\n{idea}\n\n{'<br>'.join(lines)}"


@app.function
def weighted_sums(names, layer, x):
    """A line of arithmetic for each unit of a linear layer."""
    lines = []
    for name, weights, bias, total in zip(names, layer.weight, layer.bias, layer(x), strict=True):
        terms = [f"{short(w)} × {short(value)}" for w, value in zip(weights, x, strict=True)]
        working = " + ".join([*terms, short(bias)]).replace("+ −", "− ")
        lines.append(f"{name} = {working} = **{short(total)}**")
    return lines


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## 2. Score a prediction

    A **loss** says how bad a prediction is. Mean squared error (MSE) squares its distance from the
    truth. Cross-entropy is −log of the probability given to the true class. Drag the prediction
    all the way to the wrong answer, and watch which of the two keeps caring.
    """)
    return


@app.cell(hide_code=True)
def _():
    classes = mo.ui.radio(
        {"Two classes": 2, "Three classes": 3}, "Two classes", True, label="**Mode**"
    )
    prediction = slider("Probability of the true class", 0.001, 0.999, 0.001, value=0.7)
    logits = mo.ui.array(
        [slider(f"Logit {k}", -6, 6, 0.1, value=value) for k, value in enumerate([0, 2, 0])]
    )
    truth = mo.ui.radio(
        {f"Class {k}": k for k in range(3)}, "Class 1", True, label="**The truth is**"
    )
    return classes, logits, prediction, truth


@app.cell(hide_code=True)
def _(classes, logits, prediction, truth):
    _rows = [[classes], [prediction]] if classes.value == 2 else [[classes, truth], list(logits)]
    controls(*_rows)
    return


@app.cell(hide_code=True)
def _(classes, logits, prediction, truth):
    if classes.value == 2:
        _logits = torch.tensor([1 - prediction.value, prediction.value], dtype=torch.float64).log()
        _truth = 1
    else:
        _logits, _truth = torch.tensor(logits.value, dtype=torch.float64), truth.value
    score(_logits, _truth)
    return


@app.function
def score(logits, truth):
    """Both losses of one prediction, with a picture and a verdict."""
    logits = logits.detach().requires_grad_()
    target = torch.tensor(truth)
    probabilities = logits.softmax(0)
    mse = F.mse_loss(probabilities, F.one_hot(target, len(logits)).double())
    cross_entropy = F.cross_entropy(logits, target)

    def stat(label, loss):
        (gradient,) = torch.autograd.grad(loss, logits)
        pull = f"Pull on the true logit: {-gradient[truth].item():.3f}"
        return mo.stat(f"{loss.item():.3f}", label, pull, bordered=True)

    def curves(ax):
        explain.plot_losses().plot(ax, prediction=probabilities[truth].item())
        ax.set(ylim=(-0.15, 7.3), title="", xlabel="probability of the true class")

    def bars(ax):
        names = [f"class {k}" + (" (true)" if k == truth else "") for k in range(len(logits))]
        colours = ["tab:green" if k == truth else "silver" for k in range(len(logits))]
        ax.bar_label(ax.bar(names, probabilities.tolist(), color=colours), fmt="{:.1%}")
        ax.set(ylim=(0, 1.08), ylabel="probability")
        ax.spines[["top", "right"]].set_visible(False)

    return panel(
        "loss",
        picture("The loss curves", curves)
        if len(logits) == 2
        else picture("The probability of each class", bars),
        mo.hstack([stat("MSE", mse), stat("Cross-entropy", cross_entropy)], widths="equal"),
        verdict(probabilities.tolist(), truth),
    )


@app.function
def verdict(probabilities, truth):
    """A notice that says how the prediction fared."""
    right = probabilities[truth]
    rival = max(p for k, p in enumerate(probabilities) if k != truth)
    if round(rival, 6) >= CONFIDENT:
        kind, title = "danger", "Confident and wrong"
        text = (
            f"A wrong class gets {rival:.1%}. MSE is near its ceiling, and its pull fades just "
            "when it is needed most. Cross-entropy has no ceiling, and pulls as hard as ever."
        )
    elif right > rival:
        kind, title = "success", "Right"
        text = (
            f"The true class leads with {right:.1%}. The **pull** is how fast a loss falls as "
            "the true class's logit rises. It is what the network learns from."
        )
    else:
        kind, title = "warn", "Undecided" if right == rival else "Wrong, but unsure"
        text = f"The true class gets only {right:.1%}. Make it worse and compare the two pulls."
    return mo.callout(mo.md(text), kind, title)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## 3. Walk downhill

    The smallest network is a line, *y* = *w x* + *b*. Its **cost** is its MSE on the data, here
    four points, so every pair (*w*, *b*) has a height, and together they form a bowl. The
    **gradient** points uphill. Move the point and look for the bottom yourself, then let gradient
    descent find it. Does a learning rate of 0.6 get there sooner?
    """)
    return


@app.function
def line(w, b):
    """The line y = w x + b as a layer, and a function that gives its cost on the four points."""
    layer = nn.Linear(1, 1).double()
    nn.init.constant_(layer.weight, w)
    nn.init.constant_(layer.bias, b)
    x, y = POINTS.split(1, dim=1)
    return layer, lambda: F.mse_loss(layer(x), y)


@app.function
def descend(w, b, rate):
    """A row (w, b, cost, ∂cost/∂w, ∂cost/∂b) for each step, until descent arrives or runs off."""
    layer, cost = line(w, b)
    optimizer = torch.optim.SGD(layer.parameters(), lr=rate)
    while True:
        optimizer.zero_grad()
        loss = cost()
        loss.backward()
        row = [layer.weight, layer.bias, loss, layer.weight.grad, layer.bias.grad]
        row = torch.cat([value.detach().flatten() for value in row])
        yield row
        if arrived(row) or ran_off(row):
            return
        optimizer.step()


@app.function
def arrived(row):
    """Whether the ground is level at this row of a descent."""
    return row[3:].norm() < LEVEL


@app.function
def ran_off(row):
    """Whether the cost at this row is far above any on the map."""
    return row[2] > 1000


@app.cell(hide_code=True)
def _():
    _layer, _cost = line(0, 0)
    bowl = explain.cost_surface(
        _cost,
        (_layer.weight, (0, 0)),
        (_layer.bias, 0),
        x=(-EDGE, EDGE),
        y=(-EDGE, EDGE),
        labels=("weight w", "bias b"),
    )
    weight = slider("Weight w", -EDGE, EDGE, 0.1, value=-3)
    bias = slider("Bias b", -EDGE, EDGE, 0.1, value=2)
    rate = slider("Learning rate", 0.02, 0.6, 0.02, value=0.1)
    controls([weight, bias, rate])
    return bias, bowl, rate, weight


@app.cell(hide_code=True)
def _(bias, rate, weight):
    # Moving a slider runs this cell again, which starts a new walk at step 0.
    start = (weight.value, bias.value, rate.value)
    get_taken, set_taken = mo.state(0)
    return get_taken, set_taken, start


@app.cell(hide_code=True)
def _(set_taken):
    walk = mo.ui.run_button("success", label="Walk downhill")
    once = mo.ui.button(label="Take one step", on_change=lambda _: set_taken(lambda n: n + 1))
    back = mo.ui.button(label="Back to the start", on_change=lambda _: set_taken(0))
    controls([walk, once, back])
    return (walk,)


@app.cell(hide_code=True)
def _(bowl, get_taken, set_taken, start, walk):
    _descent = descend(*start)
    _path = list(itertools.islice(_descent, get_taken() + 1))
    if walk.value:
        # Steps shrink as the bowl flattens, so later frames cover more of them.
        while _steps := list(itertools.islice(_descent, max(1, len(_path) // 2))):
            mo.output.replace(survey(bowl, _path))
            time.sleep(0.05)
            _path += _steps
        set_taken(len(_path) - 1)
    mo.output.replace(survey(bowl, _path))
    return


@app.function
def survey(bowl, path):
    """The bowl with the path so far, and the cost and gradient at the end of that path."""
    here, steps = path[-1], len(path) - 1
    point, cost, gradient = here[:2], here[2], here[3:]

    def contours(ax):
        bowl.plot(ax, path=[row[:2] for row in path], log=True)
        ax.set_aspect("equal")  # Or the gradient would not cross the contours at right angles.
        if not arrived(here):
            ax.plot(*point.tolist(), "ko", markersize=4, zorder=6)
            tip = point - 0.9 * gradient / gradient.norm()
            ax.annotate(
                "", tip.tolist(), point.tolist(), arrowprops={"arrowstyle": "-|>"}, zorder=6
            )

    def fit(ax):
        x, y = POINTS.T.tolist()
        guesses = line(*point.tolist())[0](POINTS[:, :1]).flatten().tolist()
        ax.vlines(x, y, guesses, color="tab:red", linestyle=":")
        ax.plot(x, guesses, color="tab:blue", label="the line")
        ax.plot(x, y, "ko", label="the data")
        ax.set(xticks=[], yticks=[], ylim=(-6, 7), position=(0.01, 0.02, 0.98, 0.96))
        ax.spines[:].set_color("gainsboro")
        ax.legend(loc="upper center", ncols=2, frameon=False)

    if arrived(here):
        kind, title = "success", "At the minimum"
        text = "The gradient is zero. Some cost remains, as no line passes through all four points."
    elif steps and cost > path[-2][2]:
        kind, title = "danger", "Overshooting"
        text = "Each step jumps the valley and lands higher up. Lower the learning rate."
    else:
        kind, title = "neutral", "On the slope"
        text = "The arrow points downhill. A step subtracts the gradient times the learning rate."
    return panel(
        "bowl",
        picture("Contours of the cost, with the path of the descent", contours, (6.4, 5.2)),
        mo.md(f"**Step {steps}:** (*w*, *b*) = {vector(point)}").style(font_size="1.2rem"),
        mo.hstack(
            [
                mo.stat(short(cost), "Cost", bordered=True),
                mo.stat(vector(gradient), "Gradient", bordered=True),
            ],
            widths=[2, 3],
        ),
        picture("The line and the four points", fit, (4.4, 1.5)),
        mo.callout(mo.md(text), kind, title),
    )


@app.function
def short(value):
    """A number to at most two decimals, with a true minus sign."""
    return f"{round(float(value), 2):zg}".replace("-", "−")


@app.function
def vector(values):
    """Short numbers in parentheses."""
    return f"({', '.join(map(short, values))})"


@app.function
def slider(label, start, stop, step, value):
    """A wide slider that shows its value."""
    return mo.ui.slider(start, stop, step, value, label=label, show_value=True, full_width=True)


@app.function
def controls(*rows):
    """Rows of widgets, in which sliders take all the room there is."""

    def sized(widget):
        return widget.style(flex="1 1 14rem") if isinstance(widget, mo.ui.slider) else widget

    return mo.vstack(
        [mo.hstack([*map(sized, row)], justify="start", wrap=True, gap=1.5) for row in rows]
    )


@app.function
def panel(name, image, *readings):
    """A picture with readings beside it, or beneath it in a narrow window."""
    columns = [image.style(flex="3 1 26rem"), mo.vstack(readings).style(flex="2 1 21rem")]
    style = "display: flex; flex-wrap: wrap; gap: 1.5rem; align-items: start"
    return mo.Html(f'<div id="{name}" style="{style}">{columns[0]}{columns[1]}</div>')


@app.function
def picture(description, draw, size=(6.4, 4)):
    """What `draw(ax)` plots, as an image."""
    # Fixed margins take one pass to draw where fitted ones take two, and they hold still.
    figure = Figure(size)
    draw(figure.add_axes((0.09, 0.12, 0.89, 0.86)))
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return mo.Html(f'<img src="{source}" alt="{description}" style="width: 100%">')


if __name__ == "__main__":
    app.run()
