"""What a computation over steps must remember, so that it can go on from where it stopped."""

import numpy as np

from telemend.data import holes


class Carry(dict[str, np.ndarray]):
    """The latest steps of some arrays, by name. An empty one stands for the start of the data.

    Steps are the first axis. Where there are several entities, they are the second.
    """

    def joined(self, name: str, new: np.ndarray, keep: int, blank: object = np.nan) -> np.ndarray:
        """`new`, after the `keep` steps that came before it. Those before the start are `blank`."""
        whole = np.concatenate([self._tail(name, new, keep, blank), new])
        self[name] = whole[len(new) :]
        return whole

    def carried(self, name: str, new: np.ndarray, keep: int = 1) -> np.ndarray:
        """As `joined`, with each hole taking the value before it."""
        whole = holes.carried(self.joined(name, new, keep))
        self[name] = whole[len(new) :]
        return whole

    def running(self, name: str, new: np.ndarray, combine: np.ufunc, blank: object) -> np.ndarray:
        """The sum, highest or lowest of all steps so far: before the first new one, and after each."""
        whole = combine.accumulate(self.joined(name, new, 1, blank), axis=0, dtype=new.dtype)
        self[name] = whole[-1:]
        return whole

    def _tail(self, name: str, like: np.ndarray, keep: int, blank: object) -> np.ndarray:
        return self[name] if name in self else np.full((keep, *like.shape[1:]), blank, like.dtype)
