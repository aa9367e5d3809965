"""Machines made of namespaces: each has its own address, processes, home and /tmp, and an sshd.

They hang on a bridge in the caller's network namespace, which must be a private one: it has no way out.
"""

import shlex
import subprocess
from pathlib import Path

from tests.instances import REPOSITORY, wait_until

BRIDGE = "10.77.0.1"
SHARED = Path("/mnt")
"""What every machine sees, and none can write to: keys, and the wheels that stand in for an index."""
_SSHD = """\
HostKey /mnt/host_key
AuthorizedKeysFile /mnt/key.pub
PermitRootLogin prohibit-password
PasswordAuthentication no
UsePAM no
StrictModes no
PidFile none
"""
_BOOT = """\
set -e
hostname {name}
mount --bind {disk}/hosts /etc/hosts
mount --bind {disk}/passwd /etc/passwd
mount --bind {disk}/home /srv
mount --bind -o ro {shared} /mnt
for folder in /run /dev/shm {repository}; do mount -t tmpfs tmpfs $folder; done
mount --bind {disk}/tmp /tmp
mkdir /run/sshd
ip link set lo up
/usr/sbin/sshd -f /mnt/sshd_config
echo up
read -r _
"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


class Network:
    def __init__(self, folder):
        self.folder = folder
        self.shared = folder / "shared"
        self.shared.mkdir()
        for key in ("key", "host_key"):
            subprocess.run(
                ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.shared / key], check=True
            )
        (self.shared / "sshd_config").write_text(_SSHD)
        # With no hardware address of its own, a bridge borrows a port's, and loses it with that machine.
        bridge = "link add lan address 02:00:00:00:00:01 type bridge"
        for command in ("link set lo up", bridge, "link set lan up"):
            ip(command)
        ip(f"address add {BRIDGE}/24 dev lan")


class Machine:
    def __init__(self, network, name, number, python):
        self.name = name
        self.address = f"10.77.0.{number}"
        disk = network.folder / name
        self.home = disk / "home" / "user"
        self.home.mkdir(parents=True)
        self.tmp = disk / "tmp"
        self.tmp.mkdir()
        (disk / "hosts").write_text(f"127.0.0.1 localhost\n{self.address} {name}\n")
        (disk / "passwd").write_text("root:x:0:0::/srv/user:/bin/bash\nsshd:x:99:99::/run/sshd:/bin/false\n")
        (self.home / ".bashrc").write_text(
            f"export PATH={python.parent}:$PATH PIP_NO_INDEX=1 PIP_FIND_LINKS={SHARED}/wheels\n"
            "export PIP_CONFIG_FILE=/dev/null PIP_COMPILE=0 PIP_DISABLE_PIP_VERSION_CHECK=1\n"
        )
        boot = _BOOT.format(name=name, disk=disk, shared=network.shared, repository=REPOSITORY)
        namespaces = ["--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._init = subprocess.Popen(
            ["unshare", *namespaces, "bash", "-c", boot],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd="/",
        )
        assert self._init.stdout.readline() == b"up\n"
        self._pid = Path(f"/proc/{self._init.pid}/task/{self._init.pid}/children").read_text().strip()
        ip(f"link add {name} type veth peer name eth0 netns {self._pid}")
        ip(f"link set {name} up")
        self.plug_in()
        self.run(f"ip address add {self.address}/24 dev eth0 && ip link set eth0 up")
        wait_until(lambda: "LOWER_UP" in self.run("ip link show eth0"))

    def start(self, command, **options):
        """At its console, which works when its cable is out."""
        script = f"cd; source .bashrc; {command}"
        environment = ["HOME=/srv/user", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8"]
        entered = ["nsenter", "--target", self._pid, "--net", "--uts", "--pid", "--mount"]
        return subprocess.Popen(
            [*entered, "env", "-i", *environment, "bash", "-c", script],
            stdin=subprocess.DEVNULL,
            text=True,
            **options,
        )

    def run(self, command, status=0):
        with self.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            output, errors = process.communicate()
        assert status in (None, process.returncode), f"{self.name}: {command}\n{output}{errors}"
        return output

    def python(self, program):
        return self.run(f"python -c {shlex.quote(program)}")

    def commands(self):
        """The command lines of its processes, run together."""
        return self.run("cat /proc/[0-9]*/cmdline", status=None).replace("\0", " ")

    def unplug(self):
        ip(f"link set {self.name} nomaster")

    def plug_in(self):
        ip(f"link set {self.name} master lan")

    def power_off(self):
        self._init.kill()
        self._init.communicate()
