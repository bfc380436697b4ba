# SPDX-License-Identifier: GPL-2.0-only
"""bundles.py DAEMONSET DIR: writes the OCI configurations that service_test.sh gives to crun.

The DaemonSet's is made by containerd's rules for a pod on cgroup v2, since there is no kubelet.
"""
import json
import sys

import yaml

POD = "/kubepods/burstable/pod11111111-2222-3333-4444-555555555555"
# All of them, as a privileged container has.
CAPABILITIES = """CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP
LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE
SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME
SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG
WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE""".split()


def bind(source, destination, read_only=True):
    return {"type": "bind", "source": source, "destination": destination,
            "options": ["rbind", "ro" if read_only else "rw"]}


def container(args, cgroup, namespaces, *, uid=0, cwd="/", capabilities=(), read_only=False):
    """Its image is the guest's /usr."""
    names = ["CAP_" + name for name in capabilities]
    own = ("proc", "/proc"), ("tmpfs", "/dev"), ("sysfs", "/sys")
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": read_only},
        "process": {"args": args, "cwd": cwd, "user": {"uid": uid, "gid": uid},
                    "env": ["PATH=/usr/bin"],
                    "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), names)},
        "mounts": [{"type": kind, "source": kind, "destination": at} for kind, at in own] +
                  [bind("/usr", "/usr")],
        "linux": {"cgroupsPath": cgroup,
                  "namespaces": [{"type": kind}
                                 for kind in ["mount", "ipc", "uts", "network", *namespaces]]},
    }


def workload():
    script = "python3 -S /app/shop.py & exec /app/chain jit 3600000 /app/map"
    config = container(["sh", "-c", script], f"{POD}/{'a' * 64}", ["pid", "cgroup"], uid=1000)
    config["mounts"].append({"type": "tmpfs", "source": "tmpfs", "destination": "/tmp",
                             "options": ["mode=1777"]})
    return config


def agent(pod):
    spec, = pod["containers"]
    context = spec["securityContext"]
    privileged = context.get("privileged")
    # An emulated CPU is too slow for the limit.
    config = container(spec["command"] + spec["args"] + ["--max-overhead=0"], "/kubepods/agent",
                       ([] if pod.get("hostPID") else ["pid"]) + ([] if privileged else ["cgroup"]),
                       cwd=spec["workingDir"], capabilities=CAPABILITIES if privileged else (),
                       read_only=context.get("readOnlyRootFilesystem", False))
    paths = {volume["name"]: volume["hostPath"]["path"] for volume in pod["volumes"]}
    config["mounts"] += [bind(paths[mount["name"]], mount["mountPath"], mount.get("readOnly"))
                         for mount in spec["volumeMounts"]]
    gibibytes = int(spec["resources"]["limits"]["memory"].removesuffix("Gi"))
    config["linux"]["resources"] = {"memory": {"limit": gibibytes << 30},
                                    "devices": [{"allow": bool(privileged), "access": "rwm"}]}
    return config


def write(name, config):
    with open(f"{sys.argv[2]}/{name}.json", "w") as file:
        json.dump(config, file)


with open(sys.argv[1]) as manifest:
    pod = yaml.safe_load(manifest)["spec"]["template"]["spec"]
write("workload", workload())
write("agent", agent(pod))
pod["containers"][0]["securityContext"]["privileged"] = False
write("unprivileged", agent(pod))
