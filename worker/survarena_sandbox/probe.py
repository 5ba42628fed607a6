"""Proof that the limits hold here. An engine can accept a flag, warn, and ignore it."""

from survarena_sandbox.confinement import Limits
from survarena_sandbox.engine import Engine
from survarena_sandbox.sandboxes import sandbox_in
from survarena_sandbox.workspace import open_workspace

_LIMITS = Limits(minutes=1, memory_gb=1 / 32, cpus=0.5, processes=16, output_mb=0.1, log_mb=1)

# Shell built-ins only. Each line that holds prints its word, so a script that dies proves nothing.
# Errors share the one stream, or an engine could splice them into the middle of a line.
_INSPECT = """
exec 2>&1
while read -r key value rest; do case "$key$value" in
    Uid:65534) echo user;;
    CapBnd:0000000000000000) echo capabilities;;
    NoNewPrivs:1) echo privileges;;
esac; done < /proc/self/status
others=
while read -r line; do [ "${line##* }" = lo ] || others=1; done < /proc/net/ipv6_route
while read -r name rest; do case "$name" in lo|Iface) ;; *) others=1;; esac; done < /proc/net/route
[ -z "$others" ] && echo network
while read -r device place kind options rest; do case "$place $options" in
    "/ ro"*) echo root;; "/input ro"*) echo input;;
esac; done < /proc/self/mounts
for file in cpu.max cpu/cpu.cfs_quota_us; do
    read -r quota rest < /sys/fs/cgroup/$file && [ "$quota" = 50000 ] && echo cpu
done
printf %1000000s '' > /output/large || echo output
nest() { [ "$1" = 0 ] || { (nest $(($1 - 1))) && true; }; }
(nest 4) && { (nest 40) || echo processes; }
"""
_WORDS = "user capabilities privileges network root input cpu output processes"
# Without these a container could reach beyond its run. The others only ration the machine.
ISOLATION = frozenset({"capabilities", "privileges", "network", "root", "input"})
# Doubles to 256 MB and no further, in case nothing stops it.
_GROW = f"text=x; for step in {'1 ' * 28}; do text=$text$text; done"


def failed_limits(engine: Engine) -> list[str]:
    """The limits that do not hold. Time and log size are enforced from outside the engine."""
    with open_workspace(engine) as workspace:
        sandbox = sandbox_in(workspace, _LIMITS)
        proven = sandbox.run(sandbox.shell, [], command=["sh", "-c", _INSPECT]).log.splitlines()
        grown = sandbox.run(sandbox.shell, [], command=["sh", "-c", _GROW])
    failed = [word for word in _WORDS.split() if word not in proven]
    return failed if grown.cause == "memory" else [*failed, "memory"]
