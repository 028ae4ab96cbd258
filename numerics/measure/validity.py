"""Warnings for problems on which SGD will stray from the limit D → ∞."""

import math

import numpy as np

from numerics.checks import Array
from numerics.codegen import activations, samples
from numerics.errors import AccuracyWarning, warn
from numerics.measure.scores import combined, scores
from numerics.measure.snapshots import Snapshot
from numerics.problem.mixture import Mixture
from numerics.problem.network import Network
from numerics.problem.rule import Rule
from theory import Activation

FEW_DIMENSIONS, FEW_LATENT = 50, 30
UNSTABLE, NEARLY_UNSTABLE = 2.0, 1.5  # a step that moves the output by twice its error overshoots
NOTABLE = 0.05  # a `finite_dim_excess` that a plot would show


def warn_of_strain(mixture: Mixture) -> None:
    """Say, before a run, where the theory does not hold, and what to expect."""
    for message in filter(None, (_dimension(mixture), _distance(mixture), _folding(mixture))):
        warn(message, AccuracyWarning)


def finite_dim_excess(mixture: Mixture, g: Activation, rule: Rule, state: Snapshot) -> float:
    """By what share the noise of SGD adds more to the pmse at this D than in the limit.

    One step moves a mode by ε = ηρB/D of its distance. At rest, the noise of the modes feeds back
    into the pmse with the gain Σ ε/(2 − 2ε), where the limit has Σ ε/2; a batch of n makes that
    Σ ε/(2n − (n + 1)ε). This is exact for one linear unit, and otherwise a guide. It is NaN if
    the limit has no such rest or the rule is not SGD, and infinite if only SGD has no rest.
    """
    if not rule.has_noise or not rule.descends:
        return np.nan if rule.has_noise else 0.0
    rho, n = mixture.spectrum.eigenvalues, rule.batch
    steps = (
        rule.pace()
        * (mixture.priors * _curvatures(mixture, g, rule.loss, state))
        @ (np.broadcast_to(rho, (mixture.clusters, rho.shape[1])) / mixture.dim)
    )
    limit = mixture.dim * steps.mean() / (2 * n)
    if not 0 < limit < 1:
        return np.nan if limit else 0.0
    room = 2 * n - (n + 1) * steps
    real = mixture.dim * np.mean(steps / room) if room.min() > 0 else np.inf
    return float(real / (1 - real) * (1 - limit) / limit - 1) if real < 1 else np.inf


def warn_of_finite_dim(mixture: Mixture, excess: float) -> None:
    """Say if the `finite_dim_excess` is one that a plot would show."""
    if excess > NOTABLE:
        effect = (
            "never settles" if excess == np.inf else f"adds {excess:.0%} more than in the limit"
        )
        warn(
            f"at D = {mixture.dim}, single steps along the top modes are not small: expect the "
            f"mean pmse of SGD to depart from the ODE's. With such steps, a linear model's "
            f"noise {effect}",
            AccuracyWarning,
        )


def warn_if_unstable(
    mixture: Mixture, network: Network, rule: Rule, last: Snapshot | None, diverged: bool
) -> None:
    """Name the largest stable rate, after a run that diverged or was worse at its `last` state."""
    if not rule.has_noise or not rule.descends:
        return
    eta, g, first = rule.pace(), network.activation, Snapshot.of(mixture, network)
    spread = mixture.spectrum.eigenvalues.mean(axis=1) + np.mean(mixture.means**2, axis=1)
    # One step moves the output by η |x|²/D times the curvature times the error.
    gain = mixture.priors * spread @ _curvatures(mixture, g, rule.loss, first) * eta / rule.batch

    def pmse(state: Snapshot) -> Array:
        found = scores(mixture, g, mixture.model("squared"), state, names=("pmse",))
        return combined(mixture, found)["pmse"].values

    got_worse = not diverged and gain > UNSTABLE and last is not None and pmse(last) > pmse(first)
    if got_worse or (diverged and gain > NEARLY_UNSTABLE):
        warn(
            f"eta = {eta:g} is near or past the rate of {UNSTABLE * eta / gain:.3g} at "
            "which SGD starts out unstable. If the inputs are raw data, standardise them",
            AccuracyWarning,
        )


def _dimension(mixture: Mixture) -> str | None:
    if mixture.dim < FEW_DIMENSIONS:
        return (
            f"D = {mixture.dim} is small: expect single SGD runs to stray from the ODE by about "
            f"1/√D = {mixture.dim**-0.5:.2f} in M, Q and v, and more where they leave a plateau"
        )
    rho = mixture.spectrum.eigenvalues.mean(axis=0)
    effective = rho.sum() ** 2 / (rho @ rho) if len(rho) > 1 and rho.any() else mixture.dim
    if effective < FEW_DIMENSIONS:
        return (
            f"a few eigenvalues dominate the covariance, so it acts like D = {effective:.0f}, not "
            f"{mixture.dim}: expect single SGD runs to stray from the ODE by about "
            f"{effective**-0.5:.2f} in M, Q and v"
        )
    return None


def _distance(mixture: Mixture) -> str | None:
    """The limit holds the centres fixed as D grows, so it drops their part of the noise of SGD."""
    share = np.mean(mixture.means**2, axis=1).max()
    if share > 0.5 and mixture.dim >= FEW_DIMENSIONS:
        return (
            f"a centre lies at a distance of {share**0.5:.2g} √D, so single steps along it are not "
            "small: expect SGD to be noisier than the ODE, and to leave plateaus at other times"
        )
    return None


def _folding(mixture: Mixture) -> str | None:
    """Where real inputs on a manifold are far from Gaussian ones with the same moments."""
    if not (manifold := mixture.manifold) or not manifold.order:
        return None
    variance, latent_dim = mixture.spectrum.eigenvalues.mean(), manifold.latent_dim
    if np.mean(mixture.means**2) > NOTABLE * variance:
        return (
            "the inputs on this manifold have a mean, along which single steps are not small: "
            "expect SGD to be noisier than the ODE, or pass centred=True"
        )
    # So many inputs span the polynomials of that order in the latent variables.
    if latent_dim < FEW_LATENT or mixture.dim > NOTABLE * math.comb(latent_dim, manifold.order):
        return (
            f"{latent_dim} latent variables are few for D = {mixture.dim}, so the inputs may not "
            "act as Gaussian ones: see pmse_sampled of a simulation"
        )
    return None


def _of_loss(mixture: Mixture, loss: str) -> float:
    """∂²loss/∂φ² for outputs of order one: the steepest change of its slope over half a unit."""
    y, model = np.ones(()) if mixture.teachers else mixture.targets[0], mixture.model(loss)
    direction = y if y.ndim == 0 else (y - np.roll(y, 1)) / np.sqrt(2)
    phi = np.multiply.outer(np.arange(-1.25, 1.5, 0.5), direction)
    arrays = {"phi": phi, "y": y + 0 * phi}
    samples.loss_call(model, "slope", arrays)()
    changes = np.diff(arrays["slope"], axis=0).reshape(len(phi) - 1, -1)
    return np.linalg.norm(changes, axis=1).max() / 0.5


def _curvatures(mixture: Mixture, g: Activation, loss: str, state: Snapshot) -> Array:
    """The loss's curvature in the fields, ∂²loss/∂φ² E Σ v²g′², in each cluster."""
    M, Q, v, bias = state.true_size()
    width = len(v)
    mean = M[:, :width] + (bias if bias.size else 0)
    variance = np.einsum("...kk->...k", Q)[..., :width].clip(0)
    nodes, weights = np.polynomial.hermite_e.hermegauss(16)
    slopes = activations.function(g, 1)(mean[..., None] + np.sqrt(variance)[..., None] * nodes)
    squares = v.reshape(width, -1).T ** 2
    norms = squares[mixture.tasks.of_cluster] if mixture.tasks.heads else squares.mean(axis=0)
    return np.vecdot(slopes**2 @ weights, norms) / weights.sum() * _of_loss(mixture, loss)
