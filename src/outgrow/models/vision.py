"""Which of a prompt's images a model is sent, and what is said of the others."""

from msgspec import Struct
from msgspec.structs import replace

from outgrow import limits
from outgrow.models.adapter import ProviderError
from outgrow.models.messages import Prompt

_LEFT_OUT = "[An image was left out here, because you cannot see it. Say so if it matters.]"
_BLIND = "cannot see images, so they are left out"
_REFUSED = "cannot see one or more of the images, so those are left out"
_TOO_LARGE = f"cannot see over {limits.PROMPT_IMAGES_SIZE // limits.MIB} MiB of images, so some are left out"


class View(Struct, frozen=True):
    """A prompt as one model gets it."""

    prompt: Prompt
    reasons: frozenset[str] = frozenset()  # why images were left out


class Vision(Struct, frozen=True):
    """What is known of one model and images.

    A refusal does not say whether its images were the cause. So the vision that follows from one is a
    guess, to be kept only if the model then answers.
    """

    sees: bool | None = None
    taken: frozenset[int] = frozenset()  # images, by their hashes
    refused: frozenset[int] = frozenset()
    complaint: str = ""  # the server's last
    told: frozenset[str] = frozenset()  # the reasons that the user has heard

    def view(self, prompt: Prompt) -> View:
        room, reasons, messages = limits.PROMPT_IMAGES_SIZE, set(), list(prompt.messages)
        for place in reversed(range(len(messages))):  # the latest have first claim on the room
            message, kept = messages[place], []
            for image in message.images:
                if self.sees is False:
                    reasons.add(_BLIND)
                elif hash(image) in self.refused:
                    reasons.add(_REFUSED)
                elif len(image.content) > room:
                    reasons.add(_TOO_LARGE)
                else:
                    room -= len(image.content)
                    kept.append(image)
            if notes := [_LEFT_OUT] * (len(message.images) - len(kept)):
                text = "\n".join(filter(None, [message.text, *notes]))
                messages[place] = replace(message, text=text, images=tuple(kept))
        return View(replace(prompt, messages=messages), frozenset(reasons))

    def may_explain(self, error: ProviderError, prompt: Prompt) -> bool:
        """llama.cpp refuses images with a 500, which from a model that sees is only an outage."""
        refusal = error.kind == "unfit" or (error.status == 500 and not self.sees)
        return refusal and bool(self.view(prompt).prompt.images)

    def after_refusal(self, prompt: Prompt, complaint: str) -> "Vision":
        if not self.sees:
            return replace(self, sees=False, complaint=complaint)
        # One damaged file must not cost a model its sight, nor the images that it took before.
        sent = frozenset(map(hash, self.view(prompt).prompt.images))
        refused = self.refused | (sent - self.taken or sent)
        return replace(self, refused=refused, complaint=complaint, told=self.told - {_REFUSED})

    def after_reply(self, view: View) -> "Vision":
        sent = frozenset(map(hash, view.prompt.images))
        sees = True if sent else self.sees
        return replace(self, sees=sees, taken=self.taken | sent, complaint="", told=self.told | view.reasons)

    def news(self, model: str, view: View) -> str:
        """What the user has yet to hear about the images left out of this view."""
        sentences = [f"{model} {reason}." for reason in sorted(view.reasons - self.told)]
        return " ".join([*sentences, self.complaint]).strip()
