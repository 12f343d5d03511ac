"""What a worker does with one file. It never writes under a final name: that is left to the caller."""

import dataclasses
import os

from unhiss.api.files import Job, Progress
from unhiss.base.failures import HOW_TO_REPLACE, blaming
from unhiss.batch.recipe import Recipe, file_digest, stamp
from unhiss.batch.record import Receipt
from unhiss.errors import InputError, shown


@dataclasses.dataclass(frozen=True)
class Task:
    source: str
    target: str
    draft: str  # where the output waits for its name
    size: int
    earlier: Receipt | None  # of the file at `target`, if only its content can tell whether it is done


def work(
    recipe: Recipe, overwrite: bool, cores: int, progress: Progress | None, task: Task
) -> tuple[Receipt, bool]:
    """Return the receipt, and whether there is a draft. There is none if the earlier output still holds."""
    with blaming(task.source):
        recipe.check_here()
        before, digest = stamp(os.stat(task.source)), file_digest(task.source)  # noqa: PTH116
    if task.earlier:
        with blaming(task.target):
            if digest != task.earlier.input_digest:
                problem = f"was made before {shown(task.source)} changed, or from another file"
            elif file_digest(task.target) != task.earlier.output_digest:
                problem = "has changed since it was made"
            else:
                written = stamp(os.stat(task.target))[:2]  # noqa: PTH116
                return dataclasses.replace(task.earlier, input_stamp=before, output_stamp=written), False
            if not overwrite:
                raise InputError(f"{problem}: {HOW_TO_REPLACE}")
    job = Job(lambda rate: recipe.plan, recipe.file_options, cores, progress, listens=True)
    with blaming(task.target, instead_of=task.draft):
        # A draft can only exist already if a worker died after writing it.
        result = job.run(task.source, task.draft, overwrite=True)
    with blaming(task.source):
        if stamp(os.stat(task.source))[:2] != before[:2]:  # noqa: PTH116
            raise InputError("changed while it was read: run again when it is whole")
    with blaming(task.target):
        written, output_digest = stamp(os.stat(task.draft))[:2], file_digest(task.draft)  # noqa: PTH116
    made = (result.method, result.seconds, recipe.build, recipe.settings)
    measured = (
        None if each is None else round(each, 3)
        for each in (result.speech_share, result.snr_db, result.removed_db)
    )
    return Receipt(*made, before, digest, written, output_digest, *measured, notes=result.notes), True  # type: ignore[misc, arg-type]
