"""A one-node Slurm of the tests' own, on loopback."""

import getpass
import os
import socket
import subprocess

from tests.support import eventually, program

SETTINGS = """
ClusterName=catloop
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MaxJobCount=20000
MessageTimeout=3
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
"""


class Slurm:
    def __init__(self, home, ports):
        self.home, self.daemons, self.host = home, {}, socket.gethostname().split(".")[0]
        self.environment = {"SLURM_CONF": str(home / "slurm.conf")}
        settings = SETTINGS.format(home=home, host=self.host, user=getpass.getuser(), ports=ports)
        (home / "slurm.conf").write_text(settings)
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)

    def _start(self, name, *arguments):
        self.daemons[name] = subprocess.Popen(
            [program(name, f"/usr/sbin/{name}"), *arguments],
            env=os.environ | self.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def call(self, *command):
        environment = os.environ | self.environment
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def start(self):
        files = (f"--{x}-file={self.home}/munge.{x}" for x in ("key", "pid", "seed", "log"))
        self._start("munged", "-F", "-f", f"--socket={self.home}/munge.socket", *files)
        eventually((self.home / "munge.socket").exists)
        self._start("slurmd", "-D", "-N", self.host)
        self.start_controller()

    def start_controller(self, *arguments):
        self._start("slurmctld", "-D", *arguments)
        states = ("idle", "mix", "alloc")
        eventually(lambda: self.call("sinfo", "-h", "-p", "main", "-o", "%t").strip() in states)

    def stop(self, *names):
        for name in names or list(reversed(self.daemons)):
            daemon = self.daemons.pop(name)
            daemon.terminate()
            daemon.wait(60)

    def job_names(self):
        return self.call("squeue", "-h", "-t", "all", "-o", "%j").split()
