import numpy as np
import pytest

import numerics as nm
from derivations.figures import bifurcations
from tests.numerics.fixed_points import referee


@pytest.mark.filterwarnings("error")
def test_the_phases_have_their_critical_lines():
    sigmas = np.sqrt([0.05, 0.1, 1.0])
    result = bifurcations.phases(lambda _: None, sigmas)
    np.testing.assert_allclose(result.kappa_c, [0.205397, 0.186955, 0.092187], atol=5e-7)
    np.testing.assert_allclose(result.kappa_star, [*map(referee.kappa_star, sigmas)], atol=1e-10)
    assert np.isnan(result.kappa_leave[0])
    assert result.kappa_return[2] < result.kappa_star[2] < result.kappa_leave[2]
    assert "out of plane" in [text.get_text() for text in nm.plot(result).axes[0].texts]
