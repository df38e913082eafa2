"""The routes of the HTTP service."""

import secrets
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from optmatch.service.admission import ServiceLimits, WorkQueue
from optmatch.service.metrics import LatencyMiddleware, ServiceMetrics
from optmatch.service.predictions import (
    FixtureReader,
    PredictRequest,
    PredictResponse,
    predict_request,
)
from optmatch.service.reloader import PlannerReloader
from optmatch_ml.planner.messages import Plan, Queue
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import StrictModel

SCHEMA_REFERENCE = "#/components/schemas/{model}"
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    401: {"description": "The bearer token is missing or wrong."},
    413: {"description": "The body is too large."},
    422: {"description": "The body is invalid; `detail` names the field."},
    503: {"description": "The service is overloaded; retry after `Retry-After` seconds."},
}


class Health(StrictModel):
    """The service can plan. `reload_failing` means that its champion may be out of date."""

    status: Literal["ok"]
    model_version: str
    reload_failing: bool


def build_app(
    reloader: PlannerReloader,
    read_fixtures: FixtureReader,
    limits: ServiceLimits,
    token: str | None = None,
) -> FastAPI:
    """Return the application. With a `token`, all but the health check and the docs require it."""
    app = FastAPI(title="OptMatch", version="1", redoc_url=None)
    work_queue = WorkQueue(limits)
    metrics = ServiceMetrics(reloader, work_queue)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limits.max_body_bytes)
    app.add_middleware(LatencyMiddleware, histogram=metrics.request_seconds)
    guards = [_require_token(token)] if token else []

    def describe_route(request_model: type[BaseModel], response_model: type[BaseModel]) -> Any:
        # Bodies are parsed in the worker, off the event loop, so FastAPI cannot infer this.
        schema = {"$ref": SCHEMA_REFERENCE.format(model=request_model.__name__)}
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        return {
            "response_model": response_model,
            "responses": ERROR_RESPONSES,
            "dependencies": guards,
            "openapi_extra": {"requestBody": body},
        }

    @app.post("/v1/plan", **describe_route(Queue, Plan))
    async def plan_matches(request: Request) -> Response:
        """Split a queue into matches."""

        def handle_body(body: bytes) -> Response:
            plan = reloader.planner.plan_matches(body)
            metrics.record_plan(plan)
            return _build_response(plan)

        return await work_queue.run_handler(request, handle_body)

    @app.post("/v1/predict", **describe_route(PredictRequest, PredictResponse))
    async def predict_matches(request: Request) -> Response:
        """Predict matches whose teams are already chosen."""

        def handle_body(body: bytes) -> Response:
            return _build_response(predict_request(reloader.planner.champion, read_fixtures, body))

        return await work_queue.run_handler(request, handle_body)

    @app.get("/health")
    async def get_health() -> Health:
        """Report the served model version."""
        version, is_failing = reloader.planner.champion.version, reloader.last_error is not None
        return Health(status="ok", model_version=version, reload_failing=is_failing)

    @app.get("/metrics", dependencies=guards, response_class=Response)
    async def get_metrics() -> Response:
        """Report Prometheus metrics."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(OptMatchError)
    async def report_invalid_request(request: Request, error: OptMatchError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    _, schemas = models_json_schema(
        [(Queue, "validation"), (PredictRequest, "validation")], ref_template=SCHEMA_REFERENCE
    )
    app.openapi()["components"]["schemas"] |= schemas["$defs"]
    return app


def _build_response(content: BaseModel) -> Response:
    return Response(content.model_dump_json(), media_type="application/json")


def _require_token(token: str) -> Any:
    async def check_token(
        credentials: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
    ) -> None:
        if not secrets.compare_digest(credentials.credentials.encode(), token.encode()):
            raise HTTPException(401, "the bearer token is wrong", {"WWW-Authenticate": "Bearer"})

    return Depends(check_token)
