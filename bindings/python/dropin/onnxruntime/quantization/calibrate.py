"""The settings of calibration. Calibrating itself is absent."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import Any, Self

from onnxruntime._absent import AbsentClass, absent_function


class CalibrationMethod(Enum):
    MinMax = 0
    Entropy = 1
    Percentile = 2
    Distribution = 3


class CalibrationDataReader(ABC):
    """A source of sample feeds."""

    @abstractmethod
    def get_next(self) -> dict[str, Any] | None:
        """Return a feed, or None after the last."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        if (feed := self.get_next()) is None:
            raise StopIteration
        return feed


class CalibraterBase(AbsentClass):
    pass


create_calibrator = absent_function("create_calibrator")
