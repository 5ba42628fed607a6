"""The sandbox for each engine."""

from survarena_sandbox.apptainer import ApptainerSandbox
from survarena_sandbox.confinement import Limits
from survarena_sandbox.docker import DockerSandbox
from survarena_sandbox.runner import Sandbox
from survarena_sandbox.workspace import Workspace


def sandbox_in(workspace: Workspace, limits: Limits, gpu: str | None = None) -> Sandbox:
    kind = ApptainerSandbox if workspace.engine.is_apptainer else DockerSandbox
    return kind(workspace, limits, gpu)
