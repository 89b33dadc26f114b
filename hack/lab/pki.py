"""Throw-away certificates."""

import datetime
import ipaddress
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Certificate:
    """tls.crt and tls.key in `folder`. A CA if it `signs` or has no `issuer`, a server with `hosts`, else a client."""

    def __init__(
        self,
        folder: Path,
        name: str,
        issuer: "Certificate | None" = None,
        hosts: tuple[str, ...] = (),
        days: int = 30,
        signs: bool = False,
    ) -> None:
        self.private_key = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        signer, now = issuer or self, datetime.datetime.now(datetime.UTC)
        builder = (
            x509.CertificateBuilder(
                signer.subject, self.subject, self.private_key.public_key(), x509.random_serial_number()
            )
            .not_valid_before(now - datetime.timedelta(days=2))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(x509.BasicConstraints(ca=signs or not issuer, path_length=None), critical=True)
        )
        if hosts:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(general_name, hosts)), critical=False)
        if issuer and not signs:
            usage = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
            builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        pem = serialization.Encoding.PEM
        self.pem = builder.sign(signer.private_key, hashes.SHA256()).public_bytes(pem).decode()
        self.crt, self.key = folder / "tls.crt", folder / "tls.key"
        folder.mkdir(parents=True, exist_ok=True)
        self.key.write_bytes(
            self.private_key.private_bytes(
                pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )
        self.crt.write_text(self.pem)

    def trust(self) -> ssl.SSLContext:
        """A client that trusts this CA alone."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.crt)
        return context

    def serve(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.crt, self.key)
        return context


def unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
