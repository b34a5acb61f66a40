"""How training divides its memory budget."""

from __future__ import annotations

from dataclasses import dataclass

from cv_premap.training.recipe import LEAST_SAMPLES

_PATCH_OVERHEAD = 600  # bytes of Python objects around a patch's pixels


@dataclass(frozen=True)
class MemoryShares:
    """In bytes."""

    cache: int  # decoded images
    patches: int  # if they need more, their pixels go to a temporary file
    samples: int  # each class in a stage; one of them is held twice for a moment

    @classmethod
    def of(cls, budget: int, shares: tuple[float, float, float], reserved: int = 0) -> MemoryShares:
        """`reserved` bytes come out of the cache, whose size changes no result."""
        cache, patches, samples = (int(share * budget) for share in shares)
        return cls(max(cache - reserved, 0), patches, samples)

    def holds_patches(self, count: int, pixel_bytes: int) -> bool:
        return count * (pixel_bytes + _PATCH_OVERHEAD) <= self.patches

    def most_samples(self, sample_bytes: int) -> int:
        """For each class."""
        return max(self.samples // sample_bytes, LEAST_SAMPLES)
