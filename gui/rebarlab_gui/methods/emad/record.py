"""Reading and changing a specimen's mesh."""

from collections.abc import Callable

from msgspec import structs

from rebarlab.client import Client
from rebarlab.subject import Specimen, Subject
from rebarlab.subject.mesh import Mesh
from rebarlab_gui.session import Session


def mesh_of(subject: Subject | None) -> Mesh:
    """Lines that were imported one by one have no mesh, and nothing says that more are to come."""
    return (subject.mesh if isinstance(subject, Specimen) else None) or Mesh(lines=1)


def store_change(session: Session, name: str, change: Callable[[Mesh], Mesh]) -> None:
    """The change is made to the latest record, so that nothing edited elsewhere is lost."""

    def work(client: Client) -> None:
        if isinstance(latest := client.subject(name), Specimen):
            client.save_subject(structs.replace(latest, mesh=change(mesh_of(latest))))

    session.link.call("control", work)
