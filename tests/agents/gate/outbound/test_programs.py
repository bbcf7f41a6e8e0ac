"""Real programs trust the proxy with no set-up, and the proxy trusts no host that it cannot verify."""

from tests.support.egress import BY_PROXY, READING, actions_of, cards_of, npm_routes, proxy_to, run, trusting_console
from tests.support.sites import Raw, Reply, site

JAVA = """public class Get {
    public static void main(String[] args) throws Exception {
        var client = java.net.http.HttpClient.newHttpClient();
        var request = java.net.http.HttpRequest.newBuilder(java.net.URI.create(args[0])).build();
        System.out.print(client.send(request, java.net.http.HttpResponse.BodyHandlers.ofString()).body());
    }
}"""


def test_python_node_git_and_java_trust_the_proxy(console, host, reading):
    seat = console.seat({"Get.java": JAVA}, preset="draft", private_hosts=[host.host])
    host.routes["/repo.git/info/refs"] = Reply(b"1" * 40 + b"\trefs/heads/main\n")
    host.routes["/repo.git/HEAD"] = Reply(b"ref: refs/heads/main\n")
    output = run(
        seat,
        f"""python3 -c 'import urllib.request as u; print(u.urlopen("{host.url}").read().decode())'
        node -e 'fetch("{host.url}").then(r => r.text()).then(console.log)'
        git ls-remote {host.url}/repo.git main
        java -XX:TieredStopAtLevel=1 Get.java {host.url} 2>/dev/null""",
    )
    assert output == f"hello\nhello\n{'1' * 40}\trefs/heads/main\nhello"
    assert [each["summary"] for each in actions_of(seat, "net.connect")] == [f"read from {host.host}"]


def test_a_host_with_a_wrong_certificate_gets_nothing(console, reading):
    with site({"*": Reply(b"hello")}, tls=True, certified_as=("other.test",)) as impostor:
        seat = console.seat(preset="draft", private_hosts=[impostor.host])
        assert "No secure connection" in run(seat, f"{BY_PROXY} --insecure {impostor.url}")
    assert not impostor.requests


def test_a_large_body_goes_both_ways_without_sitting_in_memory(console, seat, host):
    def peak_bytes():
        with open(f"/proc/{console.process.pid}/status") as status:
            return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))

    console.set_policy(READING + '[[rule]]\ndecision = "allow"\ntool = "web.request"\neven_if_tainted = true')
    size, block = 64 << 20, bytes(1 << 20)
    host.routes["/big"] = Raw([b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size, *[block] * (size >> 20)])
    run(seat, f"curl -sS -d warm {host.url}")
    before = peak_bytes()
    assert run(seat, f"curl -sS {host.url}/big | curl -sS -T - {host.url}/up") == "hello"
    assert len(host.requests[-1].body) == size
    assert peak_bytes() - before < size / 4


def test_the_operators_mirror_and_proxy_serve_an_install(tmp_path):
    """The mirror's name is resolved by the operator's proxy, which is a stand-in that leads it to loopback."""
    with site(tls=True, certified_as=("mirror.test",)) as mirror, proxy_to(mirror) as outbound:
        mirror.routes |= npm_routes("https://mirror.test", ["tiny"])
        (tmp_path / "npmrc").write_text("registry=https://mirror.test/\n//mirror.test/:_authToken=0wn-t0ken-value\n")
        (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://me:an0ther-passw0rd@mirror.test/simple\n")
        settings = {"NPM_CONFIG_USERCONFIG": str(tmp_path / "npmrc"), "PIP_CONFIG_FILE": str(tmp_path / "pip.conf")}
        with trusting_console(tmp_path, **settings) as console:
            console.call("PUT", "/proxy", {"url": outbound})
            console.call("PUT", "/secrets/MIRROR", {"value": "0wn-t0ken-value", "hosts": ["mirror.test"]})
            console.set_policy(READING)
            seat = console.seat({"package.json": "{}"}, preset="draft")
            output = run(seat, "npm install --silent tiny && node -p 'require(\"tiny\")'; cat /etc/pip.conf")
            assert not cards_of(seat)
    assert output == "42\n[global]\nindex-url = https://mirror.test/simple\n"
    assert {seen.headers["Authorization"] for seen in mirror.requests} == {"Bearer 0wn-t0ken-value"}
    assert any("/security/" in seen.target for seen in mirror.requests)
