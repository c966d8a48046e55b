"""What the states of all noise share: a key, a step, and one way to save them."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

from opake._checkpoints import STATE_VERSION, key_fields, step_number, stored_key, stored_state
from opake._core.checks import wrong_type
from opake._core.keys import Key, SecretKey, source_of
from opake.exceptions import ConfigurationError


@dataclass(frozen=True)
class KeyedState:
    """A subclass's further fields are saved under their own names."""

    #: Names the mechanism in a saved state, and the function that makes it.
    _MECHANISM: ClassVar[tuple[str, str]]

    key: Key = field(repr=False)
    step: int = 0

    def __post_init__(self) -> None:
        source_of(self.key)
        object.__setattr__(self, "step", step_number(self.step, "step"))

    def state_dict(self) -> dict[str, Any]:
        """The state as plain values, for JSON or ``torch.load``. It holds the key.

        Examples
        --------
        >>> from opake.dpsgd.noise import GaussianNoiseState
        >>> from opake.random import key
        >>> GaussianNoiseState(key(0), step=7).state_dict()["step"]
        7
        """
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        own |= {name: copy.deepcopy(each) for name, each in own.items() if isinstance(each, dict)}
        head = {"version": STATE_VERSION, "mechanism": self._MECHANISM[0]}
        return head | own | key_fields(self.key)

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Any]) -> Self:
        """Rebuild a state.

        Parameters
        ----------
        state : dict
            What `state_dict` returned.

        Examples
        --------
        >>> from opake.dpsgd.noise import GaussianNoiseState
        >>> from opake.random import key
        >>> saved = GaussianNoiseState(key(0), step=7).state_dict()
        >>> GaussianNoiseState.from_state_dict(saved)
        GaussianNoiseState(step=7)
        """
        name, function = cls._MECHANISM
        mechanism = stored_state(state, "mechanism")["mechanism"]
        if not isinstance(mechanism, str) or mechanism != name:
            raise ConfigurationError(f"state is not that of {function}")
        names = [each.name for each in fields(cls)[1:]]
        stored = stored_state(state, *names)
        return cls(stored_key(stored), *[stored[name] for name in names])

    def __getstate__(self) -> dict[str, Any]:
        return self.state_dict()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(vars(self.from_state_dict(state)))

    @classmethod
    def _checked(cls, state: object, must_be_secret: bool) -> Self:
        if not isinstance(state, cls):
            raise wrong_type("state", f"a {cls.__name__}", state)
        if must_be_secret and not isinstance(state.key, SecretKey):
            raise ConfigurationError(
                "state has an RngKey, whose noise can be predicted, but this function was made "
                "with a secret key. Go on with a state that has the secret key"
            )
        return state
