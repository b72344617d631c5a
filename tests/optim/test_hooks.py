import copy

import pytest

import tinygrad_lite as tl
from tinygrad_lite.optim.optimizer import register_optimizer_step_post_hook


def test_hooks_run_as_in_pytorch(real_torch):
    def outcome(library):
        class Own(library.optim.Optimizer):
            def step(self, size=1):
                log.append(size)

        log, module = [], __import__(f"{library.__name__}.optim.optimizer", fromlist=["Optimizer"])
        optimizer = Own([library.ones(1)], {"lr": 1})
        optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"size": 5}))
        optimizer.register_step_post_hook(lambda _, args, kwargs: log.append((len(args), kwargs)))
        with (
            module.register_optimizer_step_pre_hook(lambda *_: log.append("before")),
            module.register_optimizer_step_post_hook(lambda *_: log.append("after")),
        ):
            optimizer.step()
            type("Later", (library.optim.SGD,), {})([library.ones(1)]).step()
        copy.deepcopy(optimizer).step()
        optimizer.register_state_dict_pre_hook(lambda _: log.append("second"))
        optimizer.register_state_dict_pre_hook(lambda _: log.append("first"), prepend=True)
        optimizer.register_state_dict_post_hook(lambda _, state: {"inner": state})
        optimizer.register_load_state_dict_pre_hook(lambda _, state: state["inner"])
        optimizer.register_load_state_dict_post_hook(lambda _: log.append("loaded"))
        optimizer.load_state_dict(optimizer.state_dict())
        optimizer.step()
        return [x for x in log if x not in ("before", "after")], log[0], log[3], log[-3]

    assert outcome(tl) == outcome(real_torch)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [tl.optim.SGD, type("Own", (tl.optim.SGD,), {})])
@pytest.mark.parametrize("is_global", [False, True])
def test_a_hook_added_after_compiling_runs_once_a_step(kind, is_global):
    param, calls = tl.ones(2, requires_grad=True), []
    optimizer = kind([param], lr=1)
    register = register_optimizer_step_post_hook if is_global else optimizer.register_step_post_hook

    @tl.compile
    def step():
        optimizer.zero_grad()
        param.sum().backward()
        optimizer.step()

    for count in (1, 2):
        for _ in range(4):
            step()
        with register(lambda *_: calls.append(1)):
            for _ in range(4):
                step()
        assert (len(calls), param[0].item()) == (4 * count, 1 - 8 * count)


def test_state_dict_hooks_of_lbfgs_meet_its_whole_state():
    param, seen = tl.tensor([1.0, 2.0], requires_grad=True), []
    optimizer = tl.optim.LBFGS([param], lr=0.1, max_iter=3, max_eval=9)

    def closure():
        optimizer.zero_grad()
        (loss := param.pow(4).sum()).backward()
        return loss

    def count_pairs(_, saved):
        seen.append(len(saved["state"][0]["old_stps"]))

    optimizer.step(closure)
    optimizer.register_state_dict_post_hook(count_pairs)
    optimizer.register_load_state_dict_pre_hook(count_pairs)
    optimizer.register_load_state_dict_post_hook(lambda x: seen.append(x.state[param]["n_iter"]))
    optimizer.load_state_dict(optimizer.state_dict())
    assert seen == [2, 2, 3]
