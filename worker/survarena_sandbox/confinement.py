"""The limits on a container, and the flags that impose them on either engine."""

from dataclasses import dataclass

from survarena_sandbox.engine import Engine

NOBODY = "65534:65534"
# Both engines hand the host's proxy settings, passwords and all, to every container.
_PROXIES = [f"{kind}_proxy" for kind in ("http", "https", "ftp", "all", "no")]


@dataclass(frozen=True)
class Limits:
    minutes: float
    memory_gb: float
    cpus: float
    processes: int
    output_mb: float
    log_mb: float

    @property
    def memory_bytes(self) -> int:
        return int(self.memory_gb * 2**30)

    @property
    def output_bytes(self) -> int:
        return int(self.output_mb * 2**20)


def flags(engine: Engine, limits: Limits, gpu: str | None) -> list[str]:
    memory = limits.memory_bytes
    options = [
        "--pull=never",
        "--network=none",
        "--read-only",
        f"--user={NOBODY}",
        "--cap-drop=ALL",
        "--security-opt=no-new-privileges",
        f"--memory={memory}",
        f"--memory-swap={memory}",
        f"--pids-limit={limits.processes}",
        f"--cpus={min(limits.cpus, engine.cpus)}",  # Docker refuses more than there are
        # Both live in memory, and count against the limit on it.
        f"--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size={memory}",
        f"--shm-size={memory}",
        "--log-driver=none",
        "--env=HOME=/tmp",
        *(f"--env={name}=" for proxy in _PROXIES for name in (proxy, proxy.upper())),
        # CUDA images ask for every device, and NVIDIA's runtime would oblige.
        f"--env=NVIDIA_VISIBLE_DEVICES={gpu or 'void'}",
    ]
    if engine.is_podman:
        options.append("--systemd=false")
    if gpu:
        options.append(
            f"--device=nvidia.com/gpu={gpu}" if engine.is_podman else f"--gpus=device={gpu}"
        )
    return options
