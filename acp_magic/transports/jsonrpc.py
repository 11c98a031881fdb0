"""JSON-RPC 2.0, as ACP and Codex speak it.

A sequence of calls is written as a generator: `result = yield method, params`. It is resumed by
each response, so it reads like blocking code and needs no thread.
"""

import itertools
from abc import abstractmethod
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from acp_magic.core.errors import AcpError
from acp_magic.processes.launcher import Launcher
from acp_magic.transports.jsonlines import Json, JsonLinesTransport, error_text
from acp_magic.transports.sizes import size_of_json

Calls = Generator[tuple[str, Json], Json]

_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602


class RpcError(Exception):
    def __init__(self, error: object) -> None:
        super().__init__(error_text(error) or repr(error))
        self.code = error.get("code") if isinstance(error, dict) else None


class JsonRpcTransport(JsonLinesTransport):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        #: By the id of a call: its method, and the generator that takes its response.
        self._waiting: dict[str, tuple[str, Calls]] = {}
        self._call_ids = itertools.count()

    @abstractmethod
    def _result_shapes(self) -> list[Any]:
        """What results must look like, by method; see shapes.py."""

    @abstractmethod
    def _on_notification(self, method: str, params: Json) -> None: ...

    @abstractmethod
    def _on_request(self, request_id: Any, method: str, params: Json) -> bool:
        """Respond now or later and return True; or return False for an unknown method."""

    def _rpc_failure(self, error: RpcError) -> AcpError:
        return self.agent.failure(str(error))

    def _run(self, calls: Calls, response: Json | None = None, method: str = "") -> None:
        try:
            if response is None:
                method, params = next(calls)
            elif response.get("error") is not None:
                method, params = calls.throw(RpcError(response["error"]))
            else:
                method, params = calls.send(response.get("result") or {})
        except StopIteration:
            return
        except RpcError as error:
            self._out.fail(self._rpc_failure(error))
        except Exception as error:
            result = {method: (response or {}).get("result") or {}}
            flaw = self._flaw(error, result, *self._result_shapes())
            raise self.agent.failure(f"its response cannot be understood, as {flaw}.") from None
        else:
            call_id = next(self._call_ids)
            self._waiting[str(call_id)] = method, calls
            self._send({"jsonrpc": "2.0", "id": call_id, "method": method, "params": params})

    def _call(self, method: str, params: Json) -> None:
        """For a call whose outcome does not matter."""

        def calls() -> Calls:
            with suppress(RpcError):
                yield method, params

        self._run(calls())

    def _notification(self, method: str, params: Json) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def _respond(self, request_id: Any, result: Json) -> None:
        self._send({"jsonrpc": "2.0", "id": request_id, "result": result})

    def _refuse(self, request_id: Any, code: int, message: str) -> None:
        error = {"code": code, "message": message}
        self._send({"jsonrpc": "2.0", "id": request_id, "error": error})

    def _on_frame(self, frame: Json) -> bool:
        method = frame.get("method")
        if method is None:
            is_response = "result" in frame or "error" in frame
            if not (is_response and str(frame.get("id")) in self._waiting):
                return False
            method, calls = self._waiting.pop(str(frame["id"]))
            self._run(calls, frame, method)
        elif "id" not in frame:
            self._on_notification(method, frame.get("params") or {})
        else:
            self._out.limits.count_update(size_of_json(frame))
            if not self._on_request(frame["id"], method, frame.get("params") or {}):
                self._refuse(frame["id"], _METHOD_NOT_FOUND, "Method not found")
        return True

    def _reject(self, frame: Json) -> None:
        if "id" in frame and "method" in frame:
            self._out.limits.count_update(len(str(frame["id"])))
            self._refuse(frame["id"], _INVALID_PARAMS, "Invalid params")
