"""Apple's GPUs have no float64. The CPU plays one here."""

import pytest

import tearless

torch = pytest.importorskip("torch")


class OnApplesGPU(torch.Tensor):
    is_mps = True

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if function is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        if isinstance(result, cls) and result.dtype == torch.float64:
            raise TypeError(f"{function.__name__} asks the device for float64.")
        return result


@pytest.mark.parametrize("method", ["notears-mlp", "dagma-mlp", "dag-gnn"])
def test_no_model_asks_the_device_for_float64(monkeypatch, method):
    def learn():
        X = tearless.simulate(2, 50, degree=1).X
        return tearless.learn(X, method=method, published=True, n_jobs=1).report.raw_weights

    expected, make, made = learn(), torch.as_tensor, []

    def tensor(*args, **kwargs):
        made.append(make(*args, **kwargs).clone().as_subclass(OnApplesGPU))
        return made[-1]

    monkeypatch.setattr(torch, "tensor", tensor)
    monkeypatch.setattr(torch, "as_tensor", tensor)
    assert (learn() == expected).all()
    assert {each.dtype for each in made} == {torch.float32}
