"""Clusters on loopback for tests, the demo and benchmarks. See test/README.md."""

from .cluster import Cluster, NoControl
from .desk import Desk
from .lab import KINDS, Lab, Shared
from .waiting import paths_in, wait_until

__all__ = ["KINDS", "Cluster", "Desk", "Lab", "NoControl", "Shared", "paths_in", "wait_until"]
