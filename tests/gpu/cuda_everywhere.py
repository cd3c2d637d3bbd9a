"""A pytest plugin that puts every session on the CUDA provider."""

import ferrule

_init = ferrule.InferenceSession.__init__


def _init_on_cuda(self, model, options=None, providers=None, **keywords):
    _init(self, model, options, [("CUDAExecutionProvider", {"use_tf32": 0})], **keywords)
    assert self.get_providers()[0] == "CUDAExecutionProvider"


ferrule.InferenceSession.__init__ = _init_on_cuda
