"""On-policy experience for the phases."""

from skillgraft.datamodules.experience import ExperienceDataModule

__all__ = ["ExperienceDataModule"]
