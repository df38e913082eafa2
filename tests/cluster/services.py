"""Real services on loopback: PostgreSQL, SeaweedFS, a Dask cluster and an MLflow server."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

HOST = "127.0.0.1"
BUCKET = "optmatch"
PASSWORD = "dummy-Zq7xK2-password"
TIMEOUT_SECONDS = 180
REPOSITORY = Path(__file__).parents[2]
PORT_NAMES = ("database", "scheduler", "mlflow", "serve")
SEAWEED_ROLES = ("master", "volume", "filer", "s3")
INHERITED_VARIABLES = ("PATH", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONPATH")
# Dask's self-monitoring takes CPU time from the tests.
DASK_VARIABLES = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
}


def find_program(name):
    debian_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    directories = [REPOSITORY / ".tools/services/bin", *debian_directories, os.environ["PATH"]]
    path = shutil.which(name, path=os.pathsep.join(map(str, directories)))
    assert path, f"{name} is not installed; run .ci/install-services"
    return path


def allocate_ports(names):
    with ExitStack() as stack:
        servers = {name: stack.enter_context(socket.create_server((HOST, 0))) for name in names}
        return {name: server.getsockname()[1] for name, server in servers.items()}


class Service:
    """A process that has its own working, home and temporary directory."""

    def __init__(self, directory, arguments, environment, user=None, stop_signal=signal.SIGKILL):
        directory.mkdir()
        if user:
            shutil.chown(directory, user)
        self.directory = directory
        self.log_path = directory.with_suffix(".log")
        self.arguments = [str(argument) for argument in arguments]
        self.stop_signal = stop_signal
        self.process = None
        private_directories = {"HOME": str(directory), "TMPDIR": str(directory)}
        self.options = {"cwd": directory, "env": environment | private_directories, "user": user}

    def start(self):
        if self.process is None:
            with self.log_path.open("ab") as log:
                self.process = subprocess.Popen(
                    self.arguments, stdout=log, stderr=log, process_group=0, **self.options
                )

    def stop(self):
        if self.process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, self.stop_signal)
            self.process.wait(TIMEOUT_SECONDS)
            self.process = None

    def wait_until(self, probe):
        """Return the first true result of `probe`, which may raise while the service starts."""
        deadline, last_error = time.monotonic() + TIMEOUT_SECONDS, None
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if result := probe():
                    return result
            except Exception as error:
                last_error = error
            time.sleep(0.2)
        log_tail = self.log_path.read_text()[-3000:]
        raise AssertionError(f"{self.directory.name} is not ready: {last_error!r}\n{log_tail}")


class Deployment:
    """The services under `root`, and the environment through which OptMatch uses them."""

    def __init__(self, root):
        self.root = root
        self.services = []
        grpc_names = [f"{role}.port.grpc" for role in SEAWEED_ROLES]
        self._seaweed_flags = [f"{role}.port" for role in SEAWEED_ROLES] + grpc_names
        self.ports = allocate_ports([*PORT_NAMES, *self._seaweed_flags])
        # A worker gets these variables alone: it needs neither database.
        self.storage_variables = {
            "AWS_ENDPOINT_URL": self.get_url("s3.port"),
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",  # shortens the outage tests
        }
        self.variables = self.storage_variables | {
            "OPTMATCH_STORAGE_URI": f"s3://{BUCKET}/production",
            "OPTMATCH_DASK_SCHEDULER": f"tcp://{HOST}:{self.ports['scheduler']}",
            "MLFLOW_TRACKING_URI": self.get_database_uri("mlflow"),
            "DAGSTER_POSTGRES_URL": self.get_database_uri("dagster"),
            "DAGSTER_HOME": str(root / "dagster_home"),
        }

    def get_url(self, port_name):
        return f"http://{HOST}:{self.ports[port_name]}"

    def get_database_uri(self, name):
        return f"postgresql+psycopg2://optmatch:{PASSWORD}@{HOST}:{self.ports['database']}/{name}"

    def start_service(self, name, arguments, variables, **options):
        inherited = {key: os.environ[key] for key in INHERITED_VARIABLES if key in os.environ}
        service = Service(self.root / name, arguments, inherited | variables, **options)
        self.services.append(service)
        service.start()
        return service

    def start(self):
        """Start every process, without waiting until it is ready."""
        self._start_object_store()
        self._start_database()
        self._start_dask()
        self._start_mlflow_server()
        (self.root / "dagster_home").mkdir()
        shutil.copy(REPOSITORY / "deploy/dagster.yaml", self.root / "dagster_home")

    def initialize_storage(self):
        """Wait for the database and the object store, and create the databases and the bucket."""
        with closing(self.database.wait_until(self._connect_database)) as connection:
            connection.autocommit = True
            for name in ("mlflow", "dagster"):
                connection.cursor().execute(f"CREATE DATABASE {name}")
        self.object_store.wait_until(lambda: self.create_s3_client().create_bucket(Bucket=BUCKET))
        self.restore_services()

    def restore_services(self):
        """Start the services that a test stopped, and wait until they are ready."""
        for service in (self.object_store, self.database, self.scheduler, *self.workers):
            service.start()
        self.database.wait_until(self._connect_database).close()
        s3 = self.create_s3_client()
        self.object_store.wait_until(lambda: s3.put_object(Bucket=BUCKET, Key="ok", Body=b"ok"))

    def stop(self):
        for service in reversed(self.services):
            service.stop()
        for role in SEAWEED_ROLES:  # no flag moves these sockets
            port = self.ports[f"{role}.port.grpc"]
            Path(f"/tmp/seaweedfs-{role}-grpc-{port}.sock").unlink(missing_ok=True)

    def create_s3_client(self):
        import boto3
        from botocore.config import Config

        return boto3.client(
            "s3",
            endpoint_url=self.get_url("s3.port"),
            region_name="us-east-1",
            aws_access_key_id="dummy",
            aws_secret_access_key=PASSWORD,
            config=Config(retries={"max_attempts": 0}),
        )

    def assert_password_is_absent(self, data_directory):
        """Search both databases, the bucket, the services' logs and the data directory."""
        paths = [*self.root.glob("*.log"), *self.root.glob("dagster_home/**/*")]
        paths += data_directory.rglob("*")
        contents = {path: path.read_bytes() for path in paths if path.is_file()}
        for name in ("mlflow", "dagster"):
            uri = self.get_database_uri(name).replace("+psycopg2", "")
            contents[name] = subprocess.check_output([find_program("pg_dump"), uri])
        s3 = self.create_s3_client()
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET):
            for key in (entry["Key"] for entry in page["Contents"]):
                contents[key] = s3.get_object(Bucket=BUCKET, Key=key)["Body"].read()
        assert [name for name, content in contents.items() if PASSWORD.encode() in content] == []

    def _connect_database(self):
        import psycopg2

        return psycopg2.connect(self.get_database_uri("postgres").replace("+psycopg2", ""))

    def _start_database(self):
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        arguments = [find_program("postgres"), "-D", "data", "-h", HOST, "-k", "", "-F"]
        arguments += ["-p", self.ports["database"]]
        # SIGQUIT is PostgreSQL's immediate shutdown, after which it recovers as from a crash.
        self.database = Service(self.root / "database", arguments, {}, user, signal.SIGQUIT)
        # Dagster connects once per event, and SCRAM makes each connection slow.
        options = ["--username=optmatch", "--pwfile=password", "--auth=md5"]
        password_path = self.database.directory / "password"
        password_path.write_text(PASSWORD)
        subprocess.run(
            [find_program("initdb"), "--no-sync", "--encoding=UTF8", *options, "data"],
            check=True,
            stdout=subprocess.DEVNULL,
            **self.database.options,
        )
        self.services.append(self.database)
        self.database.start()

    def _start_object_store(self):
        ports = {name: self.ports[name] for name in self._seaweed_flags}
        s3_flags = {
            "port": ports.pop("s3.port"),
            "port.grpc": ports.pop("s3.port.grpc"),
            "port.iceberg": 0,
            "filer": f"{HOST}:{ports['filer.port']}.{ports['filer.port.grpc']}",
            "localSocket": "s3.sock",
        }
        server_flags = ports | {
            "dir": ".",
            "ip": HOST,
            "master.telemetry": "false",
            "master.electionTimeout": "300ms",
            "master.heartbeatInterval": "50ms",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 16,
            "volume.minFreeSpace": "100MiB",
            "filer": "true",
            "filer.localSocket": "filer.sock",
        }
        # Tests stop only the S3 server, since a restarted master refuses writes for 20 s.
        self._start_seaweed("server", server_flags)
        self.object_store = self._start_seaweed("s3", s3_flags)

    def _start_seaweed(self, command, flags):
        options = [f"-{name}={value}" for name, value in flags.items()]
        arguments = [find_program("weed"), command, f"-ip.bind={HOST}", *options]
        return self.start_service(f"seaweed_{command}", arguments, self.storage_variables)

    def _start_mlflow_server(self):
        """Start a server that keeps a SQLite store and the artifacts in its own directory."""
        arguments = [sys.executable, "-m", "mlflow", "server", "--workers", 1, "--host", HOST]
        arguments += ["--port", self.ports["mlflow"], "--backend-store-uri", "sqlite:///mlflow.db"]
        variables = {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        self.mlflow_server = self.start_service("mlflow", arguments, variables)

    def _start_dask(self):
        command = [sys.executable, "-m", "dask"]
        options = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
        arguments = [*command, "scheduler", *options, "--port", self.ports["scheduler"]]
        self.scheduler = self.start_service("scheduler", arguments, DASK_VARIABLES)
        arguments = [*command, "worker", self.variables["OPTMATCH_DASK_SCHEDULER"], *options]
        arguments += ["--nthreads", 1, "--memory-limit", 0, "--no-nanny"]
        variables = self.storage_variables | DASK_VARIABLES
        self.workers = [
            self.start_service(name, [*arguments, "--name", name], variables)
            for name in ("worker_0", "worker_1")
        ]
