"""Certificates for servers on loopback."""

import subprocess


def self_signed(folder, name, valid_for):
    """Returns the paths of a certificate, which is its own authority, and of its key."""
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -out {name} -keyout {name}.key"
    subprocess.run(
        [*command.split(), "-addext", f"subjectAltName={valid_for}"], cwd=folder, check=True, capture_output=True
    )
    return folder / name, folder / f"{name}.key"
