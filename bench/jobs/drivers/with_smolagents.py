"""As with_outgrow.py, for smolagents' CodeAgent over OpenAI's API. Its code runs outside any sandbox."""

import json
import sys
from contextlib import redirect_stdout

from smolagents import CodeAgent, OpenAIModel


class Counted(OpenAIModel):
    def generate(self, *args, **kwargs):
        message = super().generate(*args, **kwargs)
        replies.append(("orchestrator", message.token_usage.input_tokens, message.token_usage.output_tokens))
        return message


if __name__ == "__main__":
    for line in sys.stdin:
        replies = []
        agent = CodeAgent([], Counted(sys.argv[2]), additional_authorized_imports=["pandas.*", "numpy.*"])
        with redirect_stdout(sys.stderr):
            result = agent.run(json.loads(line), return_full_result=True)
        calls = [call["function"] for step in result.steps for call in step.get("tool_calls") or []]
        record = {"status": result.state, "answer": str(result.output), "reason": ""}
        print(json.dumps(record | {"replies": replies, "questions": [], "calls": calls}), flush=True)
