"""Keeps one chat message up to date for each card and submitted draft, and acts on what the paired person sends.

The database is the truth: `publish` sends whatever differs from it, so a lost notice or a restart loses nothing.
"""

import threading
from collections.abc import Iterator
from contextlib import suppress

from agents import tokens
from agents.errors import Conflict, NotFound
from audit.transaction import transactional
from console.chat import pairing
from console.chat.base import Client, Incoming, Message, Rejected, clipped, length
from console.chat.models import Bot, Post
from console.chat.subjects import NOT_WHOLE, SUBJECTS, Ending
from console.local.escape import one_line
from console.web import problems, tunnel
from vault import store

MAX_NOTE_LENGTH = 2000
# Below a message's body there is room for four lines of ours.
MAX_LINE_LENGTH = 160
FOOTER_ROOM = 4 * (MAX_LINE_LENGTH + 2)
APPROVE, DENY = "approve", "deny"

# The ids of what has a message, which any change to them may outdate.
followed: set[str] = set()
# No message is updated from half an answer, and no reply is read before its message's id is stored.
_answering = threading.Lock()


def publish(bot: Bot, client: Client) -> Iterator[str]:
    """Yields after each step, so that the caller can stop: why the service refused a message, or else ""."""
    for kind, subject in SUBJECTS.items():
        known = set(bot.posts.filter(kind=kind).values_list("subject", "version"))
        for id, version in subject.waiting():
            if (id, version) not in known:
                with suppress(Conflict, NotFound):
                    _create(bot, kind, id, version, client.room - FOOTER_ROOM)
    with _answering:
        waiting = {each for subject in SUBJECTS.values() for each in subject.waiting()}
        current = list(bot.posts.order_by("subject", "-message"))
        followed.clear()
        followed.update(post.subject for post in current)
    for post in current:
        try:
            _bring_up_to_date(post, client, still_waits=(post.subject, post.version) in waiting)
            yield ""
        except Rejected as refusal:
            yield refusal.message


def receive(bot: Bot, incoming: Incoming) -> str:
    """Returns what to tell the paired person, if anything. Anyone else gets no sign of life."""
    if not bot.person:
        return "Paired. Cards and finished drafts now come here." if pairing.accept(bot, incoming) else ""
    if (incoming.person, incoming.conversation) != (bot.person, bot.conversation):
        return ""
    with _answering:
        return _answer(bot, incoming)


def _answer(bot: Bot, incoming: Incoming) -> str:
    open_posts = bot.posts.filter(answered=False)
    if incoming.pressed:
        choice, _, key = incoming.pressed.partition(":")
        if choice in (APPROVE, DENY) and key.isalnum() and (post := open_posts.filter(key=key).first()):
            _press(post, approve=choice == APPROVE)
        return ""
    if not (incoming.reply_to and (post := open_posts.filter(message=incoming.reply_to).first())):
        return "To give a note, reply to a card that still waits. Only its buttons answer it."
    if len(incoming.text) > MAX_NOTE_LENGTH:
        return f"That note is not kept, as it is over {MAX_NOTE_LENGTH:,} characters. Send a shorter one."
    _change(post, note=store.redactor().text(incoming.text.strip()), remark="")
    return "Noted. The note goes with your answer, so now press one of the card's buttons."


def _create(bot: Bot, kind: str, id: str, version: str, room: int) -> None:
    shown = SUBJECTS[kind].show(id, version)
    withheld = shown.withheld or (NOT_WHOLE if length(shown.body) > room else "")
    post = Post(bot=bot, kind=kind, subject=id, version=version, digest=shown.digest, withheld=withheld)
    post.body = clipped(shown.body, room)
    _save(post)


def _press(post: Post, *, approve: bool) -> None:
    if approve and post.withheld:
        _change(post, remark="Nothing was approved.")
        return
    try:
        _change(post, answered=True, remark=SUBJECTS[post.kind].answer(post, approve=approve))
    except problems.EXPECTED as refusal:
        _change(post, remark=store.redactor().text(refusal.message))


def _bring_up_to_date(post: Post, client: Client, *, still_waits: bool) -> None:
    ending = None if still_waits and not post.answered else SUBJECTS[post.kind].ending(post)
    message, conversation = _message(post, ending), post.bot.conversation
    shown = tokens.hashed(repr(message))
    if not post.message and not ending:
        with _answering:
            _change(post, message=client.send(conversation, message), shown=shown)
    elif post.message and shown != post.shown:
        # The person may have deleted the message.
        with suppress(Rejected):
            client.edit(conversation, post.message, message)
        _change(post, shown=shown)
    # A draft can go on waiting after a landing, and its row keeps it from being posted again.
    if ending and ending.final and not still_waits:
        transactional(post.delete)()


def _message(post: Post, ending: Ending | None) -> Message:
    subject, note = SUBJECTS[post.kind], post.note and f"Your note: {post.note}"
    if ending:
        return Message(_with_footer(post.body, note, ending.text))
    withheld = post.withheld and f"{post.withheld} Only the console can approve it."
    buttons = tuple(zip(subject.labels, (f"{APPROVE}:{post.key}", f"{DENY}:{post.key}"), strict=True))
    link = (address := tunnel.address()) and address + subject.page.format(post.subject)
    text = _with_footer(post.body, withheld, note or "Reply to add a note.", post.remark)
    return Message(text, link, buttons[1:] if withheld else buttons)


def _with_footer(body: str, *lines: str) -> str:
    return "\n".join([body, "", *(clipped(one_line(line.strip()), MAX_LINE_LENGTH) for line in lines if line)])


@transactional
def _save(post: Post) -> None:
    # Chat may have been turned off meanwhile.
    if Bot.objects.filter(id=post.bot_id).exists():
        post.save()


@transactional
def _change(post: Post, **columns: object) -> None:
    Post.objects.filter(key=post.key).update(**columns)
