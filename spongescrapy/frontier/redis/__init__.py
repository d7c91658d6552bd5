"""The frontier that workers on several hosts share."""

from spongescrapy.frontier.redis.frontier import RedisFrontier

__all__ = ["RedisFrontier"]
