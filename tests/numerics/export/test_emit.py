import json
import subprocess
import sys

import numpy as np
import pytest

import numerics as nm
import theory

pytestmark = pytest.mark.filterwarnings("ignore::numerics.AccuracyWarning")

ALONE = """
import json, sys, warnings
for name in ("sympy", "mpmath", "numba", "theory", "numerics", "derivations", "mixdyn"):
    sys.modules[name] = None
warnings.simplefilter("error")
import numpy as np
from scipy.integrate import solve_ivp
import emitted

task = json.load(sys.stdin)
mean, cov, given = np.array(task["mean"]), np.array(task["cov"]), task["parameters"]
sizes = {"I31": 1, "I32": 2, "I22": 2, "I3": 3, "I42": 2, "I43": 3, "I4": 4}
found = {name: getattr(emitted, name)(mean[:n], cov[:n, :n], **given) for name, n in sizes.items()}
ode = emitted.ODE(*task["mixture"], **given)
start = ode.start(*task["network"])
end = solve_ivp(ode.rhs, (0, 0.5), start, args=(0.5, 0.1), rtol=1e-7, atol=1e-9).y[:, -1]
found |= {name: value.tolist() for name, value in zip("MQv", ode.order_parameters(end))}
print(json.dumps(found | {"pmse": ode.pmse(end)}))
"""


@pytest.mark.parametrize(
    ("formula", "parameters", "covariance", "tolerance"),
    [
        ("relu", {}, 0.5, 1e-6),
        ("max(x, lambda*x), lambda=0.1", {"lambda": 0.3}, [0.3, 1.0, 0.6], 1e-6),
        ("elu", {}, 0.5, 1e-4),
        ("x*tanh(softplus(β*x)), β=1", {"β": 2}, [[1, 0.3, 0], [0.3, 0.5, 0], [0, 0, 0.2]], 1e-4),
    ],
)
def test_the_module_runs_alone_and_agrees(formula, parameters, covariance, tolerance, tmp_path):
    (tmp_path / "emitted.py").write_text(nm.emit(formula), encoding="utf-8")
    rng, g = np.random.default_rng(0), theory.activation(formula, **parameters)
    root, mean, means = rng.normal(0, 0.6, (4, 4)), rng.normal(0, 0.5, 4), rng.normal(size=(2, 3))
    cov, network = root @ root.T, nm.Network.random(3, 3, g)
    task = {
        "mean": mean.tolist(),
        "cov": cov.tolist(),
        "parameters": parameters,
        "mixture": [means.tolist(), [1, -1], covariance, [0.4, 0.6]],
        "network": [network.w.tolist(), network.v.tolist()],
    }
    done = subprocess.run(
        [sys.executable, "-c", ALONE],
        input=json.dumps(task),
        cwd=tmp_path,
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)

    def moment(*factors):
        orders, fields = map(list, zip(*factors, strict=True))
        return nm.moment(g, orders, mean[fields], cov[np.ix_(fields, fields)])

    for name, orders in {
        "I31": [1],
        "I22": [1, 0],
        "I42": [1, 1],
        "I43": [1, 1, 0],
        "I4": [1, 1, 0, 0],
    }.items():
        assert found[name] == pytest.approx(moment(*zip(orders, range(4), strict=False)), abs=1e-10)
    # Stein's lemma removes the bare field.
    assert found["I32"] == pytest.approx(
        mean[1] * moment((1, 0)) + cov[0, 1] * moment((2, 0)), abs=1e-10
    )
    I3 = (
        mean[1] * moment((1, 0), (0, 2))
        + cov[0, 1] * moment((2, 0), (0, 2))
        + cov[1, 2] * moment((1, 0), (1, 2))
    )
    assert found["I3"] == pytest.approx(I3, abs=tolerance)
    ode = nm.integrate(nm.Mixture(*task["mixture"]), network, nm.SGD(0.5, 0.1), [0.5], rtol=1e-8)
    for name in ("M", "Q", "v", "pmse"):
        np.testing.assert_allclose(found[name], ode[name][0], atol=tolerance)


def test_the_module_refuses_what_its_formulas_do_not_cover():
    module = {}
    exec(nm.emit("max(x, a*x), a=0.1"), module)
    with pytest.raises(ValueError, match="hold only where"):
        module["I31"]([0], [[1]], a=2)
    with pytest.raises(ValueError, match="semi-definite"):
        module["I22"]([0, 0], [[1, 2], [2, 1]])
