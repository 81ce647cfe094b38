"""Keys and signatures in minisign's formats (https://jedisct1.github.io/minisign/).

A signature's trusted comment is its *subject*: the name of what was signed. A signature of one file therefore never
passes for another's. Nothing in a signature varies, so signing again gives the same bytes, and a verifier can insist
on every byte, even of the comment that minisign leaves unsigned.
"""

import hashlib
import secrets
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from veilpress.errors import MOVED_OR_NEW, UsageError

SECRET_FILE = "release.key"
PUBLIC_FILE = "release.pub"

_UNTRUSTED = "untrusted comment: "
_KEY, _PREHASHED = b"Ed", b"ED"
_NO_PASSWORD = _KEY + b"\0\0B2" + bytes(48)


@dataclass(frozen=True)
class PublicKey:
    number: bytes
    point: bytes

    @classmethod
    def parse(cls, text: str, source: str = "The key") -> "PublicKey":
        """From the text of a key file, or from its second line alone."""
        raw = _payload(text)
        if len(raw) != 42 or raw[:2] != _KEY:
            raise UsageError(f"{source} is not a minisign public key. Use the publisher's {PUBLIC_FILE}.")
        return cls(raw[2:10], raw[10:])

    @property
    def id(self) -> str:
        """As minisign shows it."""
        return self.number[::-1].hex().upper()

    @property
    def line(self) -> str:
        """As `minisign -P` takes it."""
        return b64encode(_KEY + self.number + self.point).decode()

    @property
    def text(self) -> str:
        return f"{_UNTRUSTED}minisign public key {self.id}\n{self.line}\n"

    def signed(self, content: bytes, signature: bytes, subject: str) -> bool:
        """Whether this key made exactly this signature, of this content, under this subject."""
        return self.signed_hash(hashlib.blake2b(content).digest(), signature, subject)

    def signed_hash(self, blake2b: bytes, signature: bytes, subject: str) -> bool:
        """The same, for content that is hashed already."""
        try:
            _, first, _, second, _ = signature.split(b"\n")
            of_content, of_subject = b64decode(first)[10:], b64decode(second)
            key = Ed25519PublicKey.from_public_bytes(self.point)
            key.verify(of_content, blake2b)
            key.verify(of_subject, of_content + subject.encode())
        except (ValueError, InvalidSignature):
            return False
        return signature == _signature_file(self, of_content, subject, of_subject)


@dataclass(frozen=True)
class Signer:
    number: bytes
    seed: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> "Signer":
        return cls(secrets.token_bytes(8), secrets.token_bytes(32))

    @classmethod
    def parse(cls, text: str, source: str = "The signing key") -> "Signer":
        """From the text of a secret key file without a password, or from its second line alone."""
        raw = _payload(text)
        if len(raw) == 158 and raw[2:4] == b"Sc":
            raise UsageError(f'{source} has a password, which a scheduled run cannot type. See "minisign -C -W".')
        if len(raw) != 158 or raw[:2] != _KEY or cls(raw[54:62], raw[62:94]).public.point != raw[94:126]:
            raise UsageError(
                f"{source} is damaged, or is not a minisign secret key. Restore it from a back-up. If it is the key "
                'in use and there is none, take it away and run "veilpress ledger rebuild --lost key".'
            )
        return cls(raw[54:62], raw[62:94])

    @property
    def public(self) -> PublicKey:
        return PublicKey(self.number, Ed25519PrivateKey.from_private_bytes(self.seed).public_key().public_bytes_raw())

    @property
    def secret_text(self) -> str:
        key = self.number + self.seed + self.public.point
        checksum = hashlib.blake2b(_KEY + key, digest_size=32).digest()
        return f"{_UNTRUSTED}minisign secret key\n{b64encode(_NO_PASSWORD + key + checksum).decode()}\n"

    def sign(self, content: bytes, subject: str) -> bytes:
        """The text of a `.minisig` file. The subject is one line, usually the content's key in its store."""
        return self.sign_hash(hashlib.blake2b(content).digest(), subject)

    def sign_hash(self, blake2b: bytes, subject: str) -> bytes:
        """The same, for content that is hashed already."""
        key = Ed25519PrivateKey.from_private_bytes(self.seed)
        of_content = key.sign(blake2b)
        return _signature_file(self.public, of_content, subject, key.sign(of_content + subject.encode()))


def load_signer(folder: Path, secret_text: str | None = None) -> Signer:
    """The key that a secrets backend gave, or else the one in the folder."""
    if secret_text:
        return Signer.parse(secret_text)
    path = folder / SECRET_FILE
    try:
        return Signer.parse(path.read_text(errors="replace"), f"The signing key {path}")
    except FileNotFoundError:
        raise UsageError(f"There is no signing key at {path}. {MOVED_OR_NEW}") from None
    except OSError as error:
        raise UsageError(f"The signing key {path} cannot be read ({error.strerror}).") from None


def _signature_file(key: PublicKey, of_content: bytes, subject: str, of_subject: bytes) -> bytes:
    return (
        f"{_UNTRUSTED}signature from Veilpress key {key.id}\n"
        f"{b64encode(_PREHASHED + key.number + of_content).decode()}\n"
        f"trusted comment: {subject}\n"
        f"{b64encode(of_subject).decode()}\n"
    ).encode()


def _payload(text: str) -> bytes:
    """The last word, decoded. Secrets backends often turn a line break into a space or a written-out `\\n`."""
    try:
        return b64decode(text.replace("\\n", " ").split()[-1], validate=True)
    except (IndexError, ValueError):
        return b""
