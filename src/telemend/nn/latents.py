"""Latent structures: a prior, a family of posteriors and its reparameterization, alone or side by side."""

import math
import warnings
from collections.abc import Mapping

import torch
from scipy import special
from torch import Tensor, nn
from torch.distributions import Dirichlet as DirichletDistribution
from torch.distributions import Gamma, kl_divergence
from torch.nn.functional import one_hot

LOG_ROOT_TAU = math.log(2 * math.pi) / 2


class Block(nn.Module):
    """An encoder writes `width` numbers, the `posterior` of a row. A `point` of the latent space has `size` numbers.

    The last `choices` of those are a one-hot choice, and the others may be any real numbers. Exact draws are functions
    of `size` uniform numbers, so that the caller decides which rows share their randomness.
    """

    def __init__(self, size: int, width: int, choices: int = 0) -> None:
        super().__init__()
        self.size, self.width, self.choices = size, width, choices

    def relaxed(self, posterior: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        """For training: a differentiable draw, and each row's KL divergence from the prior, or an estimate of it."""
        raise NotImplementedError

    def draw(self, posterior: Tensor, uniform: Tensor) -> Tensor:
        raise NotImplementedError

    def log_posterior(self, posterior: Tensor, point: Tensor) -> Tensor:
        raise NotImplementedError

    def product(self, posteriors: Tensor, heard: Tensor) -> Tensor:
        """The product of those posteriors, along the first axis, for which `heard` is 1 rather than 0."""
        return (posteriors * heard).sum(0)

    def draw_prior(self, uniform: Tensor) -> Tensor:
        return self.draw(uniform.new_zeros(self.width), uniform)

    def log_prior(self, point: Tensor) -> Tensor:
        return self.log_posterior(point.new_zeros(self.width), point)

    def code(self, point: Tensor) -> Tensor:
        """What the decoder reads."""
        return point

    def position(self, posterior: Tensor) -> Tensor:
        """The mean of the code."""
        raise NotImplementedError

    def cluster(self, posterior: Tensor) -> Tensor | None:
        return None

    def settle(self, points: Tensor, seed: int) -> None:
        """After training, a prior that is learned may fit itself to draws from the training rows' posteriors."""


class Gaussian(Block):
    """z = mean + spread · noise, under a standard normal prior."""

    def __init__(self, size: int, clusters: int) -> None:
        super().__init__(size, 2 * size)

    def relaxed(self, posterior: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        mean, log_spread = _moments(posterior)
        return _shaken(mean, log_spread), _normal_kl(mean, log_spread)

    def draw(self, posterior: Tensor, uniform: Tensor) -> Tensor:
        mean, log_spread = _moments(posterior)
        return mean + log_spread.exp() * torch.special.ndtri(uniform)

    def log_posterior(self, posterior: Tensor, point: Tensor) -> Tensor:
        return _log_normal(point, *_moments(posterior))

    def product(self, posteriors: Tensor, heard: Tensor) -> Tensor:
        return _normal_product(posteriors, heard)

    def position(self, posterior: Tensor) -> Tensor:
        return _moments(posterior)[0]


class Mixture(Gaussian):
    """A Gaussian posterior under a learned mixture of Gaussians, whose component is summed out rather than drawn.

    A component's precision has the Cholesky factor `turns` over its spreads, where `turns` has ones on the diagonal.
    """

    def __init__(self, size: int, clusters: int) -> None:
        super().__init__(size, clusters)
        self.logits = nn.Parameter(torch.zeros(clusters))
        self.means = nn.Parameter(torch.randn(clusters, size) / math.sqrt(size))
        self.log_spreads = nn.Parameter(torch.zeros(clusters, size))
        self.slants = nn.Parameter(torch.zeros(clusters, size, size))

    @property
    def turns(self) -> Tensor:
        return self.slants.triu(1) + torch.eye(self.size).to(self.slants)

    def _joint(self, point: Tensor) -> Tensor:
        """log p(component, point), as (..., component)."""
        whiten = self.turns * (-self.log_spreads).exp()[:, None]
        white = torch.einsum("...d,kde->...ke", point, whiten) - torch.einsum("kd,kde->ke", self.means, whiten)
        return self.logits.log_softmax(0) - (self.log_spreads + LOG_ROOT_TAU).sum(-1) - white.square().sum(-1) / 2

    def relaxed(self, posterior: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        mean, log_spread = _moments(posterior)
        point = _shaken(mean, log_spread)
        return point, -(log_spread + LOG_ROOT_TAU + 0.5).sum(-1) - self.log_prior(point)

    def log_prior(self, point: Tensor) -> Tensor:
        return self._joint(point).logsumexp(-1)

    def draw_prior(self, uniform: Tensor) -> Tensor:
        # The first number picks the component, and its place within that component's share is uniform again.
        shares = self.logits.double().softmax(0)
        ends = shares.cumsum(0)
        picked = torch.searchsorted(ends[:-1].contiguous(), uniform[..., 0].double().contiguous())
        within = ((ends[picked] - uniform[..., 0]) / shares[picked]).clamp(1e-6, 1 - 1e-6).to(uniform)
        noise = torch.special.ndtri(torch.cat([within[..., None], uniform[..., 1:]], dim=-1))
        point = torch.empty_like(noise)
        for number, colour in enumerate(self.log_spreads.exp()[..., None] * self.turns.inverse()):
            point[picked == number] = self.means[number] + noise[picked == number] @ colour
        return point

    def cluster(self, posterior: Tensor) -> Tensor:
        return self._joint(self.position(posterior)).argmax(-1)

    @torch.no_grad()
    def settle(self, points: Tensor, seed: int) -> None:
        """EM maximizes the same bound as training did, and gets out of the optima where a component lies unused."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        if len(points) < 2 * len(self.means):
            return
        mixture = GaussianMixture(
            len(self.means),
            reg_covar=1e-3,
            max_iter=20,
            n_init=max(32 // len(self.means), 1),
            random_state=seed % 2**32,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(points.double().cpu().numpy())
        whiten = torch.tensor(mixture.precisions_cholesky_)
        diagonal = whiten.diagonal(dim1=1, dim2=2)
        self.logits.copy_(torch.tensor(mixture.weights_).log())
        self.means.copy_(torch.tensor(mixture.means_))
        self.log_spreads.copy_(-diagonal.log())
        self.slants.copy_(whiten / diagonal[:, None])


class Categorical(Block):
    """One of `size` classes under an even prior, relaxed in training by Gumbel-softmax."""

    def __init__(self, size: int, clusters: int) -> None:
        super().__init__(size, size, choices=size)

    def relaxed(self, posterior: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        log_chances = posterior.log_softmax(-1)
        noisy = log_chances + _gumbel(torch.rand(posterior.shape).clamp(min=1e-9).to(posterior))
        return (noisy / temperature).softmax(-1), (log_chances.exp() * log_chances).sum(-1) + math.log(self.size)

    def draw(self, posterior: Tensor, uniform: Tensor) -> Tensor:
        return one_hot((posterior + _gumbel(uniform)).argmax(-1), self.size).to(uniform)

    def log_posterior(self, posterior: Tensor, point: Tensor) -> Tensor:
        return (posterior.log_softmax(-1) * point).sum(-1)

    def position(self, posterior: Tensor) -> Tensor:
        return posterior.softmax(-1)

    def cluster(self, posterior: Tensor) -> Tensor:
        return posterior.argmax(-1)


class GumbelMixture(Block):
    """HI-VAE's latent: a class s by Gumbel-softmax, then z from q(z | x, s), under the prior N(mean(s), I)."""

    def __init__(self, size: int, clusters: int) -> None:
        super().__init__(size + clusters, 2 * size + clusters, choices=clusters)
        self.choice = Categorical(clusters, clusters)
        self.shift, self.centre = nn.Linear(clusters, 2 * size, bias=False), nn.Linear(clusters, size, bias=False)

    def _split(self, joined: Tensor) -> tuple[Tensor, Tensor]:
        return joined[..., : -self.choices], joined[..., -self.choices :]

    def relaxed(self, posterior: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        normal, logits = self._split(posterior)
        chosen, divergence = self.choice.relaxed(logits, temperature)
        mean, log_spread = _moments(normal + self.shift(chosen))
        point = torch.cat([_shaken(mean, log_spread), chosen], dim=-1)
        return point, divergence + _normal_kl(mean - self.centre(chosen), log_spread)

    def draw(self, posterior: Tensor, uniform: Tensor) -> Tensor:
        (normal, logits), (noise, picks) = self._split(posterior), self._split(uniform)
        chosen = self.choice.draw(logits, picks)
        mean, log_spread = _moments(normal + self.shift(chosen))
        return torch.cat([mean + log_spread.exp() * torch.special.ndtri(noise), chosen], dim=-1)

    def log_posterior(self, posterior: Tensor, point: Tensor) -> Tensor:
        (normal, logits), (place, chosen) = self._split(posterior), self._split(point)
        return self.choice.log_posterior(logits, chosen) + _log_normal(place, *_moments(normal + self.shift(chosen)))

    def product(self, posteriors: Tensor, heard: Tensor) -> Tensor:
        normal, logits = self._split(posteriors)
        return torch.cat([_normal_product(normal, heard), self.choice.product(logits, heard)], dim=-1)

    def draw_prior(self, uniform: Tensor) -> Tensor:
        noise, picks = self._split(uniform)
        chosen = self.choice.draw_prior(picks)
        return torch.cat([self.centre(chosen) + torch.special.ndtri(noise), chosen], dim=-1)

    def log_prior(self, point: Tensor) -> Tensor:
        place, chosen = self._split(point)
        return _log_normal(place, self.centre(chosen), place.new_zeros(())) - math.log(self.choices)

    def position(self, posterior: Tensor) -> Tensor:
        normal, logits = self._split(posterior)
        return _moments(normal + self.shift(logits.softmax(-1)))[0]

    def cluster(self, posterior: Tensor) -> Tensor:
        return self._split(posterior)[1].argmax(-1)


class Dirichlet(Block):
    """Shares of `size` parts under a flat prior: independent Gamma draws over their sum, with implicit gradients.

    A point holds the log-ratios of the other parts to the last, which are free of the simplex's constraint.
    """

    def __init__(self, size: int, clusters: int) -> None:
        super().__init__(size - 1, size)

    def _concentration(self, posterior: Tensor) -> Tensor:
        return 0.2 + 0.8 * posterior.clamp(max=8).exp()  # below 0.2, Gamma draws underflow

    def _ratios(self, gammas: Tensor) -> Tensor:
        logs = gammas.clamp(min=1e-30).log()
        return logs[..., :-1] - logs[..., -1:]

    def _log_shares(self, point: Tensor) -> Tensor:
        return nn.functional.pad(point, (0, 1)).log_softmax(-1)

    def relaxed(self, posterior: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        own = self._concentration(posterior)
        gammas = Gamma(own.cpu(), 1.0, validate_args=False).rsample().to(own)  # only the CPU's generator is seeded
        return self._ratios(gammas), kl_divergence(DirichletDistribution(own), DirichletDistribution(0 * own + 1))

    def draw(self, posterior: Tensor, uniform: Tensor) -> Tensor:
        """Stick breaking, which takes one uniform number for each coordinate."""
        own = self._concentration(posterior).double().cpu()
        later = own.flip(-1).cumsum(-1).flip(-1)[..., 1:]
        breaks = special.betaincinv(own[..., :-1].numpy(), later.numpy(), uniform.double().cpu().numpy())
        broken = torch.from_numpy(breaks).clamp(1e-30, 1 - 1e-15)
        left = nn.functional.pad((-broken).log1p().cumsum(-1), (1, 0))
        return (broken.log() + left[..., :-1] - left[..., -1:]).to(uniform)

    def log_posterior(self, posterior: Tensor, point: Tensor) -> Tensor:
        own = self._concentration(posterior).double()
        return ((own * self._log_shares(point.double()) - own.lgamma()).sum(-1) + own.sum(-1).lgamma()).to(point)

    def product(self, posteriors: Tensor, heard: Tensor) -> Tensor:
        """Concentrations add up, as counts of evidence do."""
        return (posteriors.clamp(-30, 8).exp() * heard).sum(0).log()

    def code(self, point: Tensor) -> Tensor:
        return self._log_shares(point).exp()

    def position(self, posterior: Tensor) -> Tensor:
        own = self._concentration(posterior)
        return own / own.sum(-1, keepdim=True)

    def cluster(self, posterior: Tensor) -> Tensor:
        return posterior.argmax(-1)


BLOCKS = {
    "mixture": Mixture,
    "gumbel-mixture": GumbelMixture,
    "categorical": Categorical,
    "dirichlet": Dirichlet,
    "gaussian": Gaussian,
}


class Latents(Block):
    """Independent blocks side by side, in the order of `BLOCKS`. Clusters are those of the first that has any."""

    def __init__(self, sizes: Mapping[str, int], clusters: int) -> None:
        blocks = [kind(sizes[name], clusters) for name, kind in BLOCKS.items() if name in sizes]
        super().__init__(sum(block.size for block in blocks), sum(block.width for block in blocks))
        self.blocks, self.registered = blocks, nn.ModuleList(blocks)
        self.code_size = self.code(torch.zeros(self.size)).numel()

    def _posteriors(self, posterior: Tensor) -> list[tuple[Block, Tensor]]:
        return list(zip(self.blocks, posterior.split([block.width for block in self.blocks], dim=-1), strict=True))

    def _points(self, point: Tensor) -> list[tuple[Block, Tensor]]:
        return list(zip(self.blocks, point.split([block.size for block in self.blocks], dim=-1), strict=True))

    @property
    def choice_places(self) -> list[slice]:
        """Where the one-hot choices lie in a point."""
        ends = torch.tensor([block.size for block in self.blocks]).cumsum(0).tolist()
        return [slice(end - block.choices, end) for block, end in zip(self.blocks, ends, strict=True) if block.choices]

    def relaxed(self, posterior: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
        drawn = [block.relaxed(own, temperature) for block, own in self._posteriors(posterior)]
        return torch.cat([point for point, _ in drawn], dim=-1), torch.stack([kl for _, kl in drawn]).sum(0)

    def draw(self, posterior: Tensor, uniform: Tensor) -> Tensor:
        pairs = zip(self._posteriors(posterior), self._points(uniform), strict=True)
        return torch.cat([block.draw(own, noise) for (block, own), (_, noise) in pairs], dim=-1)

    def log_posterior(self, posterior: Tensor, point: Tensor) -> Tensor:
        pairs = zip(self._posteriors(posterior), self._points(point), strict=True)
        return torch.stack([block.log_posterior(own, place) for (block, own), (_, place) in pairs]).sum(0)

    def product(self, posteriors: Tensor, heard: Tensor) -> Tensor:
        return torch.cat([block.product(own, heard) for block, own in self._posteriors(posteriors)], dim=-1)

    def draw_prior(self, uniform: Tensor) -> Tensor:
        return torch.cat([block.draw_prior(own) for block, own in self._points(uniform)], dim=-1)

    def log_prior(self, point: Tensor) -> Tensor:
        return torch.stack([block.log_prior(own) for block, own in self._points(point)]).sum(0)

    def code(self, point: Tensor) -> Tensor:
        return torch.cat([block.code(own) for block, own in self._points(point)], dim=-1)

    def position(self, posterior: Tensor) -> Tensor:
        return torch.cat([block.position(own) for block, own in self._posteriors(posterior)], dim=-1)

    def cluster(self, posterior: Tensor) -> Tensor:
        found = (block.cluster(own) for block, own in self._posteriors(posterior))
        return next((own for own in found if own is not None), posterior.new_zeros(posterior.shape[:-1]).long())

    def settle(self, points: Tensor, seed: int) -> None:
        for block, own in self._points(points):
            block.settle(own, seed)


def _moments(posterior: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_spread = posterior.chunk(2, dim=-1)
    return mean, log_spread.clamp(-7, 3)


def _normal_product(posteriors: Tensor, heard: Tensor) -> Tensor:
    means, log_spreads = _moments(posteriors)
    precisions = (-2 * log_spreads).exp() * heard
    total = precisions.sum(0)
    return torch.cat([(precisions * means).sum(0) / total, -total.log() / 2], dim=-1)


def _shaken(mean: Tensor, log_spread: Tensor) -> Tensor:
    return mean + log_spread.exp() * torch.randn(mean.shape).to(mean)


def _normal_kl(mean: Tensor, log_spread: Tensor) -> Tensor:
    return ((mean.square() + (2 * log_spread).exp() - 1) / 2 - log_spread).sum(-1)


def _log_normal(point: Tensor, mean: Tensor, log_spread: Tensor) -> Tensor:
    return -(((point - mean) * (-log_spread).exp()).square() / 2 + log_spread + LOG_ROOT_TAU).sum(-1)


def _gumbel(uniform: Tensor) -> Tensor:
    return -(-uniform.log()).log()
