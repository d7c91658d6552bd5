"""nginx with a private CA, and proxies."""

import datetime
from contextlib import contextmanager

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.programs import Server, need, unused_port


def write_certificates(folder):
    """`ca.pem`, and `site.pem` with its key, for the name `localhost`."""
    ca_key, site_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)

    def issue(name, key, extension):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "Test CA"))
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        builder = builder.not_valid_before(now - day).not_valid_after(now + day).add_extension(extension, True)
        return builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    key = site_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "ca.pem").write_bytes(issue("Test CA", ca_key, x509.BasicConstraints(True, None)))
    (folder / "site.pem").write_bytes(
        issue("site", site_key, x509.SubjectAlternativeName([x509.DNSName("localhost")])) + key
    )


@contextmanager
def nginx(folder, port, servers):
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
        http {{
            {temporary} access_log {folder}/access.log; default_type text/html;
            ssl_certificate {folder}/site.pem; ssl_certificate_key {folder}/site.pem;
            {servers}
        }}""")
    write_certificates(folder)
    with Server([need("nginx"), "-e", folder / "error.log", "-c", folder / "nginx.conf"], port) as server:
        yield server


@contextmanager
def tinyproxy(folder, user, password):
    port = unused_port()
    settings = f'Port {port}\nListen 127.0.0.1\nTimeout 60\nBasicAuth {user} {password}\nLogFile "{folder}/proxy.log"\n'
    (folder / "tinyproxy.conf").write_text(settings)
    server = Server([need("tinyproxy"), "-d", "-c", folder / "tinyproxy.conf"], port).start()
    try:
        yield server
    finally:
        server.kill()


@contextmanager
def microsocks(user, password):
    port = unused_port()
    with Server([need("microsocks"), "-i", "127.0.0.1", "-p", port, "-u", user, "-P", password], port) as server:
        yield server
