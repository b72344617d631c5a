"""What libraries override and reach into, compared with PyTorch."""

import copy

import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn


def overriding(lib):
    log = []

    class Layer(lib.nn.Linear):
        _version = 3

        def __getattr__(self, name):
            return super().__getattr__("weight" if name == "kernel" else name)

        def _apply(self, fn, recurse=True):
            log.append(str(fn(lib.ones(1)).dtype).split(".")[-1])
            return super()._apply(fn, recurse)

        def _save_to_state_dict(self, destination, prefix, keep_vars):
            super()._save_to_state_dict(destination, prefix, keep_vars)
            destination[prefix + "old"] = destination.pop(prefix + "bias") * 0 + 2

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            state[prefix + "bias"] = state.pop(prefix + "old")
            super()._load_from_state_dict(state, prefix, metadata, *rest)
            log.append((metadata["version"], self.bias.tolist()))

    model = lib.nn.Sequential(layer := Layer(1, 1))
    layer.scale = lib.nn.Buffer(lib.ones(1), persistent=False)
    layer.register_state_dict_pre_hook(lambda _, *rest: log.append(rest))
    layer.register_state_dict_post_hook(lambda _, state, *rest: log.append([*state, rest[0]]))
    layer._register_load_state_dict_pre_hook(lambda state, prefix, *_: log.append(prefix))
    layer.register_load_state_dict_pre_hook(lambda module, *_: log.append(module is layer))
    model.register_load_state_dict_post_hook(lambda _, keys: keys.unexpected_keys.clear())
    state = model.double().state_dict()
    state["other"] = state["0.weight"] = lib.ones(1, 1)
    model.load_state_dict(state, assign=True)
    shared = layer.kernel.data_ptr() == state["other"].data_ptr()
    return log, shared, layer.kernel.requires_grad, list(dict(model.named_buffers()))


def editing_hooks(lib):
    layer, x = lib.nn.Identity(), lib.ones(1)
    handle = layer.register_forward_hook(lambda m, a, k, out: out + 1, with_kwargs=True)
    layer._forward_pre_hooks["double"] = lambda m, args: args[0] * 2
    seen = [layer(x).item(), handle.id in layer._forward_hooks_with_kwargs]
    kept, layer._forward_hooks = layer._forward_hooks, {}
    seen.append(layer(x).item())
    layer._forward_hooks = kept
    with lib.nn.modules.module.register_module_forward_hook(lambda m, a, out: out * 10):
        seen.append(layer(x).item())
    handle.remove()
    seen.append(layer(x).item())
    layer._forward_pre_hooks.clear()
    return [*seen, layer(x).item()]


@pytest.mark.parametrize("program", [overriding, editing_hooks])
def test_as_in_pytorch(real_torch, program):
    assert program(tl) == program(real_torch)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("hooked", [False, True])
def test_a_failed_load_changes_nothing(assign, hooked):
    model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    if hooked:
        model.register_load_state_dict_post_hook(lambda *_: None)
    weight, before = model[0].weight, copy.deepcopy(model.state_dict())
    state = {key: value + 1 for key, value in before.items()} | {"1.bias": tl.ones(2)}
    with pytest.raises(RuntimeError, match="size mismatch"):
        model.load_state_dict(state, assign=assign)
    assert model[0].weight is weight
    assert all(tl.equal(value, before[key]) for key, value in model.state_dict().items())


@pytest.mark.filterwarnings("ignore:compile.*global_hooks")
def test_a_module_compiled_in_place_notices_changes():
    model, x = nn.Sequential(nn.Identity()), tl.ones(1)
    model.compile(fullgraph=False)

    def settled():
        (value,) = {model(x).item() for _ in range(4)}
        return value

    assert settled() == 1
    model[0]._forward_hooks[0] = lambda module, args, out: out + 1
    assert settled() == 2
    with nn.modules.module.register_module_forward_pre_hook(lambda module, args: args[0] * 3):
        assert settled() == 10
    assert settled() == 2
    model.set_submodule("0", nn.Threshold(5, 7))
    assert settled() == copy.deepcopy(model)(x).item() == 7
