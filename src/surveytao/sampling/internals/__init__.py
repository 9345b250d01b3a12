"""All that the sampler uses of the private parts of PyTensor, numba and nutpie.

Their versions are bounded for this. If any of it fails, `sampling.plain` samples without it.
"""
