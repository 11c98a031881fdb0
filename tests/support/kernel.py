"""A real kernel, spoken to as a front end would."""

from dataclasses import dataclass, field

from jupyter_client.manager import start_new_kernel

WIDGET = "application/vnd.jupyter.widget-view+json"


@dataclass
class Run:
    """What one cell has sent so far."""

    kernel: Kernel
    request: str
    messages: list = field(default_factory=list)

    def until(self, condition):
        while True:
            message = self.kernel.client.get_iopub_msg(timeout=self.kernel.patience_s)
            if message["parent_header"].get("msg_id") == self.request:
                self.messages.append(message)
                if condition(message):
                    return message

    def finish(self):
        self.until(lambda m: m["content"].get("execution_state") == "idle")
        return self

    def of_type(self, *kinds):
        return [m["content"] for m in self.messages if m["msg_type"] in kinds]

    def widget(self, **traits):
        """Waits for a widget with these traits, and returns its id."""

        def matches(message):
            state = message["content"].get("data", {}).get("state", {})
            return message["msg_type"] == "comm_open" and traits.items() <= state.items()

        found = next(filter(matches, self.messages), None) or self.until(matches)
        return found["content"]["comm_id"]

    def click(self, label):
        data = {"method": "custom", "content": {"event": "click"}}
        self.kernel.tell(self.widget(description=label), data)

    def draw_widgets(self):
        data = {"method": "update", "state": {"_view_count": 1}, "buffer_paths": []}
        self.kernel.tell(self.widget(_view_count=0), data)

    @property
    def outputs(self):
        """The rich outputs that a notebook would end up with."""
        shown = {}
        for number, message in enumerate(self.messages):
            kind, content = message["msg_type"], message["content"]
            if kind == "clear_output":
                shown.clear()
            elif kind in ("display_data", "update_display_data", "execute_result"):
                shown[content.get("transient", {}).get("display_id", number)] = content["data"]
        return [data for data in shown.values() if data]

    @property
    def text(self):
        printed = "".join(content["text"] for content in self.of_type("stream"))
        return printed + "".join(data.get("text/plain", "") for data in self.outputs)

    @property
    def error(self):
        return "\n".join(line for error in self.of_type("error") for line in error["traceback"])


class Kernel:
    patience_s = 30

    def __init__(self, cwd):
        self.manager, self.client = start_new_kernel(cwd=str(cwd))

    def start(self, code, *, live=False, cell_id=None, deleted=()):
        content = {"code": code, "silent": False, "allow_stdin": live, "stop_on_error": False}
        metadata = {"cellId": cell_id, "deletedCells": deleted} if cell_id else {}
        message = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(message)
        return Run(self, message["header"]["msg_id"])

    def run(self, code, **how):
        return self.start(code, **how).finish()

    def value(self, expression):
        run = self.run(f"print(repr({expression}))")
        assert not run.error
        return eval(run.text)

    def tell(self, comm_id, data):
        message = self.client.session.msg("comm_msg", {"comm_id": comm_id, "data": data})
        self.client.shell_channel.send(message)

    def close(self):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel(now=True)
