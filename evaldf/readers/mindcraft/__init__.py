"""Mindcraft: experiment folders in every layout, and single agent logs."""

from evaldf.readers.base import Reader
from evaldf.readers.mindcraft.agent_log import is_log
from evaldf.readers.mindcraft.experiment import read_experiment
from evaldf.readers.mindcraft.layout import group_experiments

READER = Reader("mindcraft", detect=is_log, read=read_experiment, group=group_experiments)
