"""A mesh that is ready to survey on the simulated bench."""

from rebarlab.client import Client
from rebarlab.subject import Specimen
from rebarlab.subject.mesh import Mesh

SPECIMEN = Specimen(name="Demo mesh", mesh=Mesh(lines=6, length_mm=3000.0, cover_mm=85.0))


def prepare(client: Client) -> None:
    if client.subject(SPECIMEN.name) is None:
        client.save_subject(SPECIMEN)
