"""A pytest plugin that puts every session on the provider under test."""

from on_gpu import GPU

import ferrule

_init = ferrule.InferenceSession.__init__


def _init_on_gpu(self, model, options=None, providers=None, **keywords):
    _init(self, model, options, [(GPU, {"use_tf32": 0})], **keywords)
    assert self.get_providers()[0] == GPU


ferrule.InferenceSession.__init__ = _init_on_gpu
