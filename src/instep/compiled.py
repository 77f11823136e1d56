"""All that it takes to write a compiled task. `instep init task` writes an example."""

from instep.core.scene import Piece, Scene
from instep.kernel.contract import Task, TaskKernels
from instep.kernel.random import below, uniform
from instep.kernel.records import variables
from instep.kernel.step import Space

__all__ = ["Piece", "Scene", "Space", "Task", "TaskKernels", "below", "uniform", "variables"]
