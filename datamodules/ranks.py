"""Agreement between the processes of a distributed run. With one process, these do nothing."""

from typing import Any, TypeVar

import torch.distributed as distributed
from torch import Tensor

T = TypeVar("T")


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def average_(tensor: Tensor) -> Tensor:
    """Replace `tensor`, in place, with its mean over the ranks."""
    if world_size() > 1:
        distributed.all_reduce(tensor)
        tensor /= world_size()
    return tensor


def gather(item: T) -> list[T]:
    """Every rank's `item`, in order."""
    items: list[Any] = [item] * world_size()
    if len(items) > 1:
        distributed.all_gather_object(items, item)
    return items


def from_first(item: T) -> T:
    """The first rank's `item`."""
    items = [item]
    if world_size() > 1:
        distributed.broadcast_object_list(items)
    return items[0]
