"""Let a sandbox's job call models."""

from dataclasses import replace

from regraft.gateway.routes import handler_of
from regraft.gateway.step import Step
from regraft.sandbox.session import Job


def as_step(step: Step, job: Job) -> Job:
    """Its calls count as the step's, and so does its time. Its own variables take precedence."""
    handlers = {"OPENAI_API_KEY": handler_of(step), **job.handlers}
    return replace(job, env=step.environment() | job.env, handlers=handlers, clock=step.clock)
