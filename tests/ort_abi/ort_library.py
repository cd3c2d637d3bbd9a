"""Calls the entries of a libonnxruntime by name. Every argument is an address or an integer."""

import ctypes

from tools import ort_abi_table

NEWEST = 32
NAMES = [name for _, name in ort_abi_table.slots()]
POINTER = ctypes.c_void_p


def function(address, result, count):
    return ctypes.CFUNCTYPE(result, *[POINTER] * count)(address)


class Library:
    def __init__(self, path):
        self.exports = ctypes.CDLL(str(path))
        self.exports.OrtGetApiBase.restype = ctypes.POINTER(POINTER)
        base = self.exports.OrtGetApiBase()
        self.get_api = function(base[0], ctypes.POINTER(POINTER), 1)
        self.version = function(base[1], ctypes.c_char_p, 0)().decode()

    def call(self, name, *arguments, result=POINTER):
        return function(self.get_api(NEWEST)[NAMES.index(name)], result, len(arguments))(*arguments)

    def outcome(self, name, *arguments):
        """The code and message of the entry's status."""
        status = self.call(name, *arguments)
        code = self.call("GetErrorCode", status, result=ctypes.c_int)
        message = self.call("GetErrorMessage", status, result=ctypes.c_char_p).decode()
        self.call("ReleaseStatus", status)
        return code, message

    def do(self, name, *arguments):
        assert self.outcome(name, *arguments) == (0, "")

    def get(self, name, *arguments):
        """What the entry writes through its last parameter."""
        out = POINTER()
        self.do(name, *arguments, ctypes.byref(out))
        return out.value
