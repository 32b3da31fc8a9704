"""What the page shows of the files that were kept of a generation's best attempt."""

import base64
import posixpath

from regraft.archive.store import Store
from regraft.records import Json

# A picture is shown only as an image, in which no script can run.
PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
PICTURES |= {".svg": "svg+xml"}
MOST_FILES, LONGEST_TEXT = 200, 5000


def outputs_of(store: Store, generation: int, room: int) -> Json | None:
    """The pictures and texts take at most `room` bytes. The other files are only named."""
    if not (attempt := store.kept_attempts().get(generation)):
        return None
    kept, files = store.kept_files(generation), []
    for path, file in sorted(kept.items())[:MOST_FILES]:
        shown: Json = {"path": path, "bytes": len(file.data)}
        if kind := PICTURES.get(posixpath.splitext(path)[1].lower()):
            if len(file.data) <= room:
                shown["picture"] = (
                    f"data:image/{kind};base64,{base64.b64encode(file.data).decode()}"
                )
                room -= len(file.data)
        elif b"\0" not in (start := file.data[:LONGEST_TEXT]) and len(start) <= room:
            shown |= {"text": start.decode(errors="replace"), "is_cut": start != file.data}
            room -= len(start)
        files.append(shown)
    return {"value": attempt.value, "seed": attempt.seed, "files": files, "count": len(kept)}
