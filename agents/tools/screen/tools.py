"""The `screen.*` tools, which operate a run's desktop.

Nothing on the desktop can reach the network or the workspace, so policy judges them like offline commands.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import Field

from agents.errors import Refused, Uncertain
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import A, Arguments, Context, Json, Outcome, Resolution
from agents.tools.computer import evidence
from agents.tools.computer.base import ComputerTool, NoArguments, Shortcut, Text, computer_of
from agents.tools.computer_access import HEIGHT, WIDTH, ComputerLost, Gesture
from agents.tools.preview import Passage, Preview
from agents.tools.web.placeholders import secret_names

if TYPE_CHECKING:
    from agents.tools.screen.desktop import Desktop

SIZE: Json = {"width": WIDTH, "height": HEIGHT}


class OnDesktop(ComputerTool[A]):
    starts = False

    def act(self, args: A, resolution: Resolution, context: Context) -> Outcome:
        computer = computer_of(context)
        with computer.turn(start=self.starts):
            desktop = computer.desktop(start=self.starts)
            try:
                self.perform(args, desktop)
            except ComputerLost as lost:
                raise Uncertain(lost.code, f"The action may have had its effect. {lost.message}") from None
            image = desktop.settled_frame()
        return Outcome(SIZE | (evidence.for_the_agent(image) if self.read_only else {}), evidence.keep(image, context))

    @abstractmethod
    def perform(self, args: A, desktop: "Desktop") -> None: ...

    def resolution(self, args: A, context: Context, target: str, preview: Preview) -> Resolution:
        computer_of(context).require_control()
        state = "" if self.starts else computer_of(context).desktop().id
        effect = Effect.READ if self.read_only else Effect.COMMAND
        touch = Touch(self.name, Kind.TOOL, target, effect, scope=f"tool:{self.name}")
        return Resolution((touch,), preview, state, record=args.model_dump())


class OpenAppArguments(Arguments):
    app: str = Field(max_length=200, description="One of the apps that the operator has allowed.")


class OpenApp(OnDesktop[OpenAppArguments]):
    name = "screen.open_app"
    description = f"Open an app on this run's own {WIDTH}x{HEIGHT} desktop, which has no network and no workspace."
    arguments = OpenAppArguments
    starts = True

    def resolve(self, args: OpenAppArguments, context: Context) -> Resolution:
        apps = computer_of(context).apps()
        if args.app not in apps:
            raise Refused("app_not_allowed", f"The seat may open only these apps: {', '.join(apps)}.")
        return self.resolution(args, context, args.app, Preview(f"open {args.app} on its desktop"))

    def perform(self, args: OpenAppArguments, desktop: "Desktop") -> None:
        desktop.open_app(args.app)


class Capture(OnDesktop[NoArguments]):
    name = "screen.capture"
    description = "Get a picture of the desktop."
    arguments = NoArguments
    read_only = True

    def resolve(self, args: NoArguments, context: Context) -> Resolution:
        return self.resolution(args, context, self.name, Preview("look at its desktop"))

    def perform(self, args: NoArguments, desktop: "Desktop") -> None:
        """The picture is taken after every action."""


class ClickArguments(Arguments):
    x: int = Field(description="Pixels from the left.")
    y: int = Field(description="Pixels from the top.")


class Click(OnDesktop[ClickArguments]):
    name = "screen.click"
    description = "Click a point on the desktop. Keys then go to the window at that point."
    arguments = ClickArguments

    def resolve(self, args: ClickArguments, context: Context) -> Resolution:
        if not (0 <= args.x < WIDTH and 0 <= args.y < HEIGHT):
            raise Refused("off_screen", f"That point is off the desktop. Keep x below {WIDTH} and y below {HEIGHT}.")
        point = f"{args.x},{args.y}"
        return self.resolution(args, context, point, Preview(f"click at {point} on its desktop"))

    def perform(self, args: ClickArguments, desktop: "Desktop") -> None:
        desktop.operate(Gesture("click", args.x, args.y))


class TypeArguments(Arguments):
    text: Text


class Type(OnDesktop[TypeArguments]):
    name = "screen.type"
    description = "Type into the window that was last opened or clicked."
    arguments = TypeArguments

    def resolve(self, args: TypeArguments, context: Context) -> Resolution:
        if secret_names(args.text):
            raise Refused("misplaced_secret", "A secret goes only to its hosts, so never to an app. Use computer.help.")
        preview = Preview("type on its desktop", passages=(Passage("Text", args.text),))
        return self.resolution(args, context, args.text, preview)

    def perform(self, args: TypeArguments, desktop: "Desktop") -> None:
        desktop.operate(Gesture("type", text=args.text))


class PressArguments(Arguments):
    key: Shortcut = Field(description="Such as Enter, ArrowDown, F5 or Control+s.")


class Press(OnDesktop[PressArguments]):
    name = "screen.press"
    description = "Press a key in the window that was last opened or clicked."
    arguments = PressArguments

    def resolve(self, args: PressArguments, context: Context) -> Resolution:
        return self.resolution(args, context, args.key, Preview(f"press {args.key} on its desktop"))

    def perform(self, args: PressArguments, desktop: "Desktop") -> None:
        desktop.operate(Gesture("press", text=args.key))


TOOLS = (OpenApp(), Capture(), Click(), Type(), Press())
