"""Getting in, and staying in: second factors, host keys, jump hosts, and lines that die. The sshd is real."""

import contextlib
import os
import pty
import re
import select
import shlex
import shutil
import signal
import subprocess
import termios

import pytest
from clusters import wait_until
from clusters.host import make_key

CODE = "314159"

# PAM asks for a password and gives it to this program, which stands in for a one-time code. It notes each answer.
CHECK_CODE = f"""#!/bin/sh
answer=$(tr -d '\\000')
echo "[$answer]" >>"$(dirname "$0")/answers"
[ "$answer" = {CODE} ]
"""


class Terminal:
    """A program at a pseudo-terminal."""

    def __init__(self, cjs, *words):
        self.fd, self.device = pty.openpty()
        self.process = cjs.popen(*words, stdin=self.device, stdout=self.device, stderr=self.device)
        self.screen = ""

    def _read(self):
        while select.select([self.fd], [], [], 0)[0]:
            self.screen += os.read(self.fd, 4096).decode()
        return self.screen

    def expect(self, text):
        wait_until(lambda: text in self._read(), lambda: f"{text!r} in {self.screen!r}")

    def answer(self, prompt, text):
        self.expect(prompt)
        os.write(self.fd, f"{text}\n".encode())
        return self

    def end(self):
        """Returns the exit status."""
        wait_until(lambda: self.process.poll() is not None, self._read)
        self._read()
        assert termios.tcgetattr(self.device)[3] & termios.ECHO
        os.close(self.fd)
        os.close(self.device)
        return self.process.returncode


def view(cjs, name):
    return cjs.status()["clusters"][name]


def wait_for_state(cjs, name, *words):
    wait_until(lambda: all(word in view(cjs, name)["state"] for word in words), lambda: f"{words}: {view(cjs, name)}")


def connections(site):
    return (site.root / "sshd.log").read_text().count("Connection from")


def write_ssh_config(cjs, **hosts):
    """Each keyword is an alias: a cluster, then more lines."""
    (cjs.home / ".ssh").mkdir(exist_ok=True)
    with open(cjs.home / ".ssh/config", "w") as config:
        for alias, (site, *lines) in hosts.items():
            print(f"Host {alias}", *lines, f"HostName {site.address}", f"Port {site.port}", sep="\n", file=config)
            print(f"User {site.user}", f"IdentityFile {site.identity_file}", sep="\n", file=config)
            print(f"UserKnownHostsFile {site.known_hosts}", file=config)


@pytest.fixture
def two_factor(make_cluster, shared):
    """A site that wants a key and then a code. answers() lists the codes that it has been given."""
    checker = shared.path / "check-code"
    checker.write_text(CHECK_CODE)
    checker.chmod(0o755)
    pam = f"auth required pam_exec.so expose_authtok quiet {checker}\n"
    pam += "".join(f"{step} required pam_permit.so\n" for step in ("auth", "account", "session"))
    sshd = ["UsePAM yes", "KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,keyboard-interactive"]
    site = make_cluster(sshd_config=[*sshd, "LogLevel VERBOSE"], files={"/etc/pam.d/sshd": pam})
    (shared.path / "answers").touch()
    site.answers = lambda: (shared.path / "answers").read_text().split()
    return site


def through_openssh(site, *options):
    return {site.name: {"kind": "host", "command": site.ssh_command(*options)}}


@pytest.fixture(params=["libssh", pytest.param("openssh", marks=pytest.mark.slow)])
def either_client(request):
    return (lambda site: site.entry()) if request.param == "libssh" else through_openssh


def test_a_second_factor_is_asked_once_and_never_guessed(cjs, two_factor, either_client):
    site = two_factor
    cjs.configure(either_client(site))
    job = cjs.submit("echo one")
    wait_for_state(cjs, site.name, "cjs login")
    cjs.wait_for(job, lambda job: "cjs login" in job.get("comment", ""))

    wrong = Terminal(cjs, "cjs", "login", site.name).answer("Password: ", "271828")
    if "command" in either_client(site)[site.name]:  # OpenSSH asks again
        wrong.screen = ""
        wrong.expect("Password: ")
        wrong.process.send_signal(signal.SIGINT)
    assert wrong.end() != 0
    terminal = Terminal(cjs, "cjs", "login", site.name).answer("Password: ", CODE)
    assert terminal.end() == 0
    assert "logged in" in terminal.screen and CODE not in terminal.screen + cjs.log()
    assert cjs.output(job) == "one\n"
    assert cjs.output(cjs.submit("echo two")) == "two\n"

    # The login lapses. It is tried once more, and then not even by a new core.
    site.stop_sshd()
    site.start_sshd()
    job = cjs.submit("echo three")
    wait_for_state(cjs, site.name, "cjs login")
    before = connections(site)
    cjs.kill_core()
    wait_for_state(cjs, site.name, "cjs login")
    cjs.run("cjs", "poll", check=False)
    assert Terminal(cjs, "cjs", "login").answer("Password: ", CODE).end() == 0
    assert cjs.output(job) == "three\n"
    assert connections(site) == before + 1
    assert site.answers() == ["[271828]", f"[{CODE}]", f"[{CODE}]"]


@pytest.mark.parametrize("by_alias", [False, True])
def test_a_control_master_is_used_as_soon_as_it_is_open(cjs, two_factor, by_alias):
    site = two_factor
    control = f"-oControlPath={cjs.root}/master"
    write_ssh_config(cjs, far=(site, control[2:]))
    cjs.configure({site.name: {"kind": "host", "ssh": "far"}} if by_alias else through_openssh(site, control))
    job = cjs.submit("echo shared")
    wait_for_state(cjs, site.name, "cjs login")
    askpass = cjs.write("../askpass", f"#!/bin/sh\necho {CODE}\n", 0o755)
    env = {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}
    with cjs.popen(*site.ssh_command(control, "-MN"), env=env) as master:
        try:
            assert cjs.output(job) == "shared\n"
        finally:
            master.terminate()
    assert site.answers() == [f"[{CODE}]"]


def test_an_unknown_host_key_is_trusted_only_when_the_user_says_so(cjs, make_cluster, either_client):
    site = make_cluster()
    site.known_hosts.unlink()
    cjs.configure(either_client(site))
    job = cjs.submit("echo trusted")
    wait_for_state(cjs, site.name, "host key", "not known")
    assert Terminal(cjs, "cjs", "login", site.name).answer("(yes/no", "no").end() == 1
    assert site.logins() == 0 and not site.known_hosts.exists()

    terminal = Terminal(cjs, "cjs", "login", site.name).answer("(yes/no", "yes")
    assert terminal.end() == 0
    assert cjs.run("ssh-keygen", "-lf", site.root / "host_key.pub").stdout.split()[1] in terminal.screen
    assert cjs.output(job) == "trusted\n"
    cjs.run(*site.ssh_command("-oBatchMode=yes"), "true")


@pytest.mark.parametrize("fault", ["has changed", "is revoked"])
def test_a_bad_host_key_is_refused_until_the_file_is_mended(cjs, make_cluster, fault):
    site = make_cluster()
    good = site.known_hosts.read_text()
    other = f"{good.split()[0]} {make_key(cjs.root / 'other')}"
    site.known_hosts.write_text(other if fault == "has changed" else f"{good}@revoked {good}")
    write_ssh_config(cjs, lax=(site, "StrictHostKeyChecking no"))
    cjs.configure({"far": {"kind": "host", "ssh": "lax"}})
    job = cjs.submit("echo mended")
    wait_for_state(cjs, "far", "host key", fault)
    refused = cjs.run("cjs", "login", "far", input="yes\n", check=False)
    assert refused.returncode == 1 and fault in refused.stderr
    assert site.logins() == 0

    site.known_hosts.write_text(good)
    cjs.run("ssh-keygen", "-H", "-f", site.known_hosts)
    assert cjs.output(job) == "mended\n"


def test_a_jump_host_with_a_second_factor(cjs, two_factor, make_cluster):
    inner = make_cluster()
    write_ssh_config(cjs, inner_site=(inner, "ProxyJump gate"), gate=(two_factor,))
    cjs.configure({"inner": {"kind": "host", "ssh": "inner_site"}})
    job = cjs.submit("echo $SITE_NAME")
    wait_for_state(cjs, "inner", "jump host", "cjs login")
    assert Terminal(cjs, "cjs", "login", "inner").answer("Password: ", CODE).end() == 0
    assert cjs.output(job) == f"{inner.name}\n"
    assert two_factor.answers() == [f"[{CODE}]"]


@contextlib.contextmanager
def ssh_agent(cjs, *keys):
    socket = cjs.root / "agent"
    with cjs.popen("ssh-agent", "-D", "-a", socket, stdout=subprocess.DEVNULL) as agent:
        try:
            cjs.env["SSH_AUTH_SOCK"] = str(socket)
            # Its socket exists a moment before it listens.
            wait_until(lambda: cjs.run("ssh-add", *keys, check=False).returncode == 0, "the agent to take the keys")
            yield
        finally:
            agent.terminate()


@pytest.mark.parametrize("forward", [False, True])
def test_the_ssh_agent_logs_in_and_is_forwarded_only_if_asked(cjs, make_cluster, forward):
    site = make_cluster(profile="[ -e ~/keys ] || ssh-add -l >~/keys 2>&1")
    cjs.configure(site.entry(identity_file=None, forward_agent=forward or None))
    assert "refused" in cjs.run("cjs", "login", check=False).stderr
    job = cjs.submit("echo in")
    with ssh_agent(cjs, site.identity_file):
        assert cjs.output(job) == "in\n"
    assert ("SHA256:" in (site.home / "keys").read_text()) == forward


def test_a_key_with_a_passphrase(cjs, make_cluster):
    site = make_cluster()
    key = cjs.write("../key", site.identity_file.read_text(), 0o600)
    cjs.run("ssh-keygen", "-p", "-a", "1", "-N", "open sesame", "-f", key)
    cjs.configure(site.entry(identity_file="~/key"))
    job = cjs.submit("echo unlocked")
    wait_for_state(cjs, site.name, "passphrase")
    assert Terminal(cjs, "cjs", "login", site.name).answer("Passphrase", "open sesame").end() == 0
    assert cjs.output(job) == "unlocked\n"


def test_a_named_key_and_its_certificate_go_before_a_crowded_agent(cjs, make_cluster, shared):
    keys = [cjs.root / f"key{number}" for number in range(5)]
    for key in keys:
        make_key(key)
    (shared.path / "authority.pub").write_text(make_key(cjs.root / "authority"))
    site = make_cluster(sshd_config=["MaxAuthTries 3", f"TrustedUserCAKeys {shared.path}/authority.pub"])
    cjs.run("ssh-keygen", "-s", cjs.root / "authority", "-I", "me", "-n", site.user, f"{keys[0]}.pub")
    cjs.configure(site.entry(identity_file=str(keys[0])))
    with ssh_agent(cjs, *keys[1:]):
        assert cjs.run("cjs", "login").stdout == f"{site.name}: logged in\n"


class Rivals:
    """One account, and a configuration that cjs and OpenSSH's own client both try."""

    def __init__(self, cjs, site):
        self.cjs, self.site = cjs, site
        (cjs.home / ".ssh").mkdir()
        cjs.configure({"far": {"kind": "host", "ssh": "far"}})

    def agree(self, gets_in, *lines):
        site, config = self.site, self.cjs.home / ".ssh/config"
        usual = [f"HostName {site.address}", f"Port {site.port}", f"User {site.user}"]
        usual.append(f"UserKnownHostsFile {site.known_hosts}")
        if not any(line.startswith("IdentityFile") for line in lines):
            usual.append(f"IdentityFile {site.identity_file}")
        config.write_text("\n".join(["Host far", *lines, *usual, ""]))
        theirs = self.cjs.run("ssh", "-F", config, "-oBatchMode=yes", "-oRemoteCommand=true", "far", check=False)
        assert (theirs.returncode == 0) == gets_in, (lines, theirs.stderr)
        logins = site.logins()
        ours = self.cjs.run("cjs", "login", "far", input="yes\n", check=False)
        assert (ours.returncode == 0) == gets_in, (lines, ours.stderr)
        assert gets_in or site.logins() == logins
        self.cjs.run("cjs", "stop")
        return ours.stderr


def sign(cjs, key, *options):
    cjs.run("ssh-keygen", "-s", cjs.root / "authority", "-I", "test", *options, f"{key}.pub")
    return f"{key}-cert.pub"


@pytest.mark.parametrize("case", ["certificate", "identities only", "preferred", "public half", "not named"])
def test_the_agents_keys_are_chosen_as_openssh_does(cjs, make_cluster, shared, case):
    *others, key = (cjs.root / f"key{number}" for number in range(7))
    for path in (*others, key):
        make_key(path)
    (shared.path / "authority.pub").write_text(make_key(cjs.root / "authority"))
    site = make_cluster(sshd_config=["MaxAuthTries 3", f"TrustedUserCAKeys {shared.path}/authority.pub"])
    rivals = Rivals(cjs, site)
    if case != "certificate":
        (site.root / "authorized_keys").write_text((cjs.root / "key6.pub").read_text())
    with ssh_agent(cjs, *([] if case in ("certificate", "not named") else others), key):
        for path in (key, others[0]):
            cjs.run("ssh-keygen", "-p", "-a", "1", "-N", "open sesame", "-f", path)
        if case == "certificate":
            certificate = shutil.move(sign(cjs, key, "-n", site.user), cjs.root / "certificate")
            rivals.agree(True, f"CertificateFile {certificate}", "IdentityFile none")
        elif case == "not named":
            rivals.agree(False, f"IdentityFile {others[0]}", "IdentitiesOnly yes")
        else:
            named = f"{key}.pub" if case == "public half" else key
            rivals.agree(True, f"IdentityFile {named}", f"IdentitiesOnly {'no' if case == 'preferred' else 'yes'}")


@pytest.mark.parametrize("form", ["list", "KRL"])
def test_revoked_host_keys_are_refused_until_the_file_is_mended(cjs, make_cluster, form):
    site = make_cluster()
    revoked = cjs.root / "revoked"
    make_key(cjs.root / "other")

    def revoke(key):
        if form == "list":
            shutil.copy(key, revoked)
        else:
            cjs.run("ssh-keygen", "-k", "-f", revoked, key)

    revoke(site.root / "host_key.pub")
    assert "revoked" in Rivals(cjs, site).agree(False, f"RevokedHostKeys {revoked}", "LogLevel QUIET")
    job = cjs.submit("echo mended")
    wait_for_state(cjs, "far", "revoked")
    revoke(cjs.root / "other.pub")
    assert cjs.output(job) == "mended\n"


def test_revoked_host_keys_are_not_ignored_without_openssh(cjs, make_cluster):
    site = make_cluster()
    write_ssh_config(cjs, far=(site, f"RevokedHostKeys {site.root}/host_key.pub"))
    cjs.configure({"far": {"kind": "host", "ssh": "far"}})
    assert "RevokedHostKeys" in cjs.run(cjs.bin / "cjs", "login", env={"PATH": str(cjs.bin)}, check=False).stderr
    assert site.logins() == 0


def test_no_keyword_that_decides_a_login_is_ignored(cjs, make_cluster):
    site = make_cluster()
    rivals = Rivals(cjs, site)
    nobody = f"UserKnownHostsFile {cjs.root}/nobody"
    rivals.agree(True, "SendEnv LANG", "Compression yes", "ServerAliveInterval 5", "GSSAPIAuthentication no")
    assert "left to OpenSSH" not in cjs.log()
    rivals.agree(False, "PubkeyAuthentication no")
    rivals.agree(False, "PreferredAuthentications password")
    rivals.agree(False, "AddressFamily inet6")
    rivals.agree(False, nobody, "StrictHostKeyChecking yes")
    rivals.agree(False, f"RevokedHostKeys {cjs.root}/missing")
    rivals.agree(True, nobody, f"KnownHostsCommand /bin/cat {site.known_hosts}", "StrictHostKeyChecking yes")
    rivals.agree(True, nobody, "NoHostAuthenticationForLocalhost yes", "StrictHostKeyChecking yes")
    cjs.env["KEY"] = str(site.identity_file)
    rivals.agree(True, "IdentityFile ${KEY}", "RemoteCommand exit", "RequestTTY force")


def test_a_host_certificate_and_algorithms_that_only_openssh_has(cjs, make_cluster, shared):
    authority = make_key(cjs.root / "authority")
    make_key(shared.path / "host")
    sshd = [f"HostKey {shared.path}/host", f"HostCertificate {sign(cjs, shared.path / 'host', '-h')}"]
    site = make_cluster(sshd_config=[*sshd, "MACs umac-128@openssh.com", "Ciphers aes128-ctr"])
    rivals = Rivals(cjs, site)
    name = site.known_hosts.read_text().split()[0]
    for line in (f"{name} {(shared.path / 'host.pub').read_text()}", f"@cert-authority {name} {authority}"):
        site.known_hosts.write_text(line)
        rivals.agree(True)
        assert site.known_hosts.read_text() == line


def test_two_jumps_and_what_else_an_ssh_config_may_say(cjs, make_cluster):
    site = make_cluster()
    (cjs.home / "second_hosts").write_text(f"the-login-nodes {(site.root / 'host_key.pub').read_text()}")
    lines = ["ProxyJump gate,gate_2", "HostKeyAlias the-login-nodes", "IdentitiesOnly yes", "Ciphers aes256-ctr"]
    lines.append(f"UserKnownHostsFile {cjs.home}/missing {cjs.home}/second_hosts")
    write_ssh_config(cjs, far=(site, *lines), gate=(site,), gate_2=(site,))
    cjs.configure({"far": {"kind": "host", "ssh": "far"}})
    cjs.run("cjs", "login")
    assert site.logins() == 3


def test_the_usual_files_are_found_with_or_without_openssh(cjs, make_cluster):
    site = make_cluster()
    (cjs.home / ".ssh").mkdir()
    shutil.copy(site.identity_file, cjs.home / ".ssh/id_ed25519")
    shutil.copy(site.known_hosts, cjs.home / ".ssh/known_hosts")
    (cjs.home / ".ssh/config").write_text(f"Host far\nHostName {site.address}\nPort {site.port}\nUser {site.user}\n")
    cjs.configure({"far": {"kind": "host", "ssh": "far"}})
    for path in (cjs.env["PATH"], str(cjs.bin)):
        cjs.run(cjs.bin / "cjs", "login", env={"PATH": path})
        cjs.run("cjs", "stop")
    assert site.logins() == 2


def test_login_names_the_nearest_cluster(cjs):
    cjs.configure({"hamel": {"kind": "host", "command": ["sh"]}})
    assert "did you mean hamel" in cjs.run("cjs", "login", "hammel", check=False).stderr


def test_a_laptop_that_slept_finds_its_link_dead_and_its_job_done(cjs, make_cluster, shared):
    site = make_cluster()
    cjs.env["CJS_LINK_TIMEOUT"] = "6"
    cjs.configure(site)
    job = cjs.submit(shared.record_start() + shared.await_release() + f"echo done; touch {shared.path}/done")
    cjs.wait(job, "R")
    logins = site.logins()

    # The old connection stays open and silent for good, as when a router has forgotten it.
    core = cjs.status()["pid"]
    os.kill(core, signal.SIGSTOP)
    sessions = [str(one.pid) for one in site.processes() if re.match(f"sshd.*: {site.user}", one.arguments)]
    site.run(f"kill -STOP {' '.join(sessions)}")
    shared.release()
    wait_until((shared.path / "done").exists)
    os.kill(core, signal.SIGCONT)

    assert cjs.output(job) == "done\n"
    assert shared.starts(job) == [site.name] and site.logins() > logins


@pytest.mark.slow
def test_a_login_node_that_stalls_behind_a_live_sshd_keeps_its_login(cjs, make_cluster):
    site = make_cluster()
    cjs.env["CJS_LINK_TIMEOUT"] = "6"
    cjs.configure(site)
    cjs.output(cjs.submit("true"))
    agent = min(process.pid for process in site.processes() if process.arguments.endswith("cjs-agent"))
    site.run(f"kill -STOP {agent}; sleep 15; kill -CONT {agent}")
    assert cjs.output(cjs.submit("echo still")) == "still\n"
    assert site.logins() == 1


def test_a_different_login_node_on_each_connection(cjs, make_cluster, shared):
    first = make_cluster("pbspro")
    second = make_cluster(home=first.home, visible=[first.root])
    turn = shlex.quote(str(cjs.root / "turn"))
    to_first, to_second = (shlex.join(node.ssh_command()) for node in (first, second))
    in_turn = f"if rm {turn} 2>/dev/null; then exec {to_second}; else : >{turn}; exec {to_first}; fi"
    cjs.configure({"far": {"kind": "pbspro", "path": str(first.bin), "poll": "1s", "command": ["sh", "-c", in_turn]}})

    job = cjs.submit(shared.record_start() + shared.await_release() + "echo result >file; echo done", "-d.")
    cjs.wait(job, "R")
    first.stop_sshd()
    wait_until(lambda: second.logins() and view(cjs, "far")["reachable"])
    shared.release()
    assert cjs.output(job) == "done\n" and (cjs.work / "file").read_text() == "result\n"
    assert shared.starts(job) == ["far"]
