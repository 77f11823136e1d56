"""Agents that both talk and watch."""

from instep.talk.talker import Talker

__all__ = ["Talker"]
