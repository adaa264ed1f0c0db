"""The two questions that the Dask operator asks a scheduler, answered without letting anyone change it.

The operator has no TLS credentials, so it can only use the scheduler's HTTP port, which is unauthenticated.
Dask's own HTTP API would let whoever reaches that port retire workers. These routes have the same paths, but
only give advice: the operator acts on it through the Kubernetes API.
"""

import json
from http import HTTPStatus

from distributed.http.utils import RequestHandler
from tornado.web import HTTPError


class AdaptiveTarget(RequestHandler):
    """Say how many workers the waiting work could use."""

    def get(self) -> None:
        self.write({"workers": self.server.adaptive_target()})


class WorkersToRemove(RequestHandler):
    """Name the workers that would be missed least: idle ones first."""

    def post(self) -> None:
        try:
            count = int(json.loads(self.request.body)["n"])
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise HTTPError(HTTPStatus.BAD_REQUEST) from error
        names = self.server.workers_to_close(n=count, attribute="name")
        if len(names) < count:
            # Some pods have not joined. Given too few names, the operator would keep the surplus for good;
            # given a refusal, it picks the right number itself.
            raise HTTPError(HTTPStatus.CONFLICT)
        self.write({name: {"name": name} for name in names})


routes: list[tuple[str, type[RequestHandler], dict[str, object]]] = [
    ("/api/v1/adaptive_target", AdaptiveTarget, {}),
    ("/api/v1/retire_workers", WorkersToRemove, {}),
]
