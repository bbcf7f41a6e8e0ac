"""The REST routes for reviewing a draft, landing it, and moving files into it and out of it."""

from dataclasses import asdict
from pathlib import Path

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Router
from pydantic import Base64Bytes, BaseModel, Field, model_validator

from agents.confine.draft.landing import Cause
from agents.confine.draft.update import Updated
from agents.drafts import landings, lifecycle, reviews, transfers
from agents.drafts.file_diffs import File
from agents.drafts.landings import Landing
from agents.drafts.reviews import CommitLine, Folder, Overlap, Reason
from console.api.audit import one_at_a_time
from console.api.drafts import DraftOut, draft_reply
from console.web.schemas import ActionOut, Json, Page, RequestBody, action_reply

router = Router()

_FILE = {"responses": {200: {"description": "The patch, bundle or tar.", "content": {"application/octet-stream": {}}}}}


class ReviewOut(DraftOut):
    digest: str = Field(description="Names exactly this change. It can be landed while the agent works on.")
    files: list[File] = Field(description="A moved file is listed at both paths, and has its diff at the new one.")
    commits: list[CommitLine] = Field(description="Oldest first.")
    conflicts: list[str]
    conflict_cause: Cause | None = Field(description="The workspace, markers that an update left, or staged work.")
    accept: list[Reason] = Field(description="Files that later run by themselves, which a landing must name.")
    blocked: list[Reason] = Field(description="Paths that a rule or the floor keeps from landing.")
    folders: list[Folder] = Field(description="Dependency and build folders that were written to. They do not land.")
    ignored: list[str] = Field(description="Other ignored files that were written. They do not land.")
    left: list[Reason] = Field(description="Whatever else cannot land.")
    install_due: list[str] = Field(description="Changed files that list dependencies.")
    unfinished: list[str] = Field(description="Committed files that held the operator's own uncommitted work.")
    transient: list[str] = Field(description="Files that commits change although the net change does not show them.")
    built_on: list[str] = Field(description="Changed files that also hold the operator's own uncommitted work.")
    reverted: list[str] = Field(description="Files in which the draft drops the operator's own uncommitted work.")
    overlaps: list[Overlap] = Field(description="Other open drafts that change the same files.")
    notes: list[str]


class LandIn(RequestBody):
    digest: str = Field(max_length=200)
    paths: list[str] | None = Field(None, min_length=1, description="Land only these files or folders, uncommitted.")
    branch: str | None = Field(None, min_length=1, description="Make this branch, and leave the working tree alone.")
    accept: list[str] | None = Field(None, description="The files that run by themselves, and may land.")

    @model_validator(mode="after")
    def _has_one_way(self) -> "LandIn":
        if self.paths and self.branch:
            raise ValueError("Give `paths` or `branch`, not both")
        return self


class ExportIn(RequestBody):
    folder: str | None = Field(None, pattern="^/[^\\x00]*$", description="By default, one in the draft's own folder.")


class ExportOut(BaseModel):
    folder: str
    held_back: list[str] = Field(description="Files that run by themselves or are too large, and links that lead out.")


class PutIn(RequestBody):
    path: str = Field(min_length=1, max_length=1024)
    data: Base64Bytes
    offset: int = Field(0, ge=0, description="How many bytes of this file earlier requests have sent.")
    more: bool = Field(False, description="Whether another request continues the file.")


class PutOut(BaseModel):
    path: str
    size: int


@router.get("/drafts/{draft_id}", response=ReviewOut)
def read_draft(request: HttpRequest, draft_id: str) -> Json:
    """The draft's net change as it is now."""
    draft = lifecycle.get(draft_id)
    review = asdict(reviews.review(draft))
    return draft_reply(draft) | review


@router.get("/drafts/{draft_id}/changes", response=Page[File])
def list_changes(request: HttpRequest, draft_id: str, digest: str, since: str) -> Json:
    """What changed from the review with the digest `since` to the one with `digest`."""
    return {"items": reviews.since(lifecycle.get(draft_id), since, digest), "next": None}


@router.get("/drafts/{draft_id}/commits/{commit}", response=Page[File])
def list_commit_files(request: HttpRequest, draft_id: str, commit: str, digest: str) -> Json:
    """What one of a review's commits changes."""
    return {"items": reviews.commit_files(lifecycle.get(draft_id), digest, commit), "next": None}


@router.post("/drafts/{draft_id}/land", response=ActionOut)
def land_draft(request: HttpRequest, draft_id: str, body: LandIn) -> Json:
    """Only what the digest showed lands. The action needs no card, and can be undone."""
    chosen = Landing(body.digest, body.paths, body.branch, body.accept or ())
    return action_reply(landings.land(lifecycle.get(draft_id), chosen))


@router.post("/drafts/{draft_id}/update", response=Updated)
def update_draft(request: HttpRequest, draft_id: str) -> Updated:
    """Merge in what the workspace has since become. Conflicts are written into the draft's files with markers."""
    return transfers.update(lifecycle.get(draft_id))


@router.post("/drafts/{draft_id}/export", response=ExportOut)
def export_draft(request: HttpRequest, draft_id: str, body: ExportIn) -> Json:
    """Refresh a folder on the console's machine with the draft's files."""
    folder, held_back = transfers.export(lifecycle.get(draft_id), Path(body.folder) if body.folder else None)
    return {"folder": str(folder), "held_back": held_back}


@router.get("/drafts/{draft_id}/archive", openapi_extra=_FILE)
def download_draft(request: HttpRequest, draft_id: str, format: transfers.Format) -> StreamingHttpResponse:
    """The work as a patch, a git bundle, or a tar of all that it needs, unredacted. It needs no workspace."""
    draft = lifecycle.get(draft_id)
    headers = {"Content-Disposition": f'attachment; filename="draft-{draft.id}.{format}"'}
    blocks = one_at_a_time(transfers.archive(draft, format))
    return StreamingHttpResponse(blocks, content_type="application/octet-stream", headers=headers)


@router.post("/drafts/{draft_id}/files", response=PutOut)
def put_file(request: HttpRequest, draft_id: str, body: PutIn) -> Json:
    """Bring a file into the draft. One that is too large for a request goes in several."""
    size = transfers.put(lifecycle.get(draft_id), body.path, body.data, body.offset, is_last=not body.more)
    return {"path": body.path, "size": size}
