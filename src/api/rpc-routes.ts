import { Hono } from "hono";
import { countingQueries } from "../platform/counting.ts";
import { bindingsOf } from "../platform/env.ts";
import { answerJsonRpc, readRequests } from "../platform/json-rpc-server.ts";
import type { Body } from "../platform/reply.ts";
import { mostQueries, REQUEST_QUERIES } from "../protocol/databases.ts";
import { TurnlogError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import type { RpcRequest } from "../protocol/json-rpc.ts";
import { type AppEnv, callerOf, jsonResponse } from "./context.ts";
import type { Dispatch } from "./dispatch.ts";
import type { Caller } from "./handlers/handler.ts";
import { withBody } from "./request-body.ts";

/** A batch's calls share their request's D1 queries. Once a call might run out, none is begun. */
function batchRunner(dispatch: Dispatch, caller: Caller): (request: RpcRequest) => Promise<Body> {
  let spare = REQUEST_QUERIES - mostQueries(bindingsOf(caller.env).length);
  const env = countingQueries(caller.env, (queries) => {
    spare -= queries;
  });
  return async ({ method, params }) => {
    if (spare >= 0) return dispatch({ ...caller, env }, method, params);
    throw new TurnlogError(
      "unavailable",
      "this call was not made, as the batch has too few D1 queries left; repeat it in a new request",
      { reason: "invocation_limit" },
    );
  };
}

const parseParams = (text: string): unknown => (text === "" ? {} : parseJson(text));

export const rpcRoutes = (dispatch: Dispatch) =>
  new Hono<AppEnv>()
    .post("/rpc/:method", async (c) => {
      const caller = await callerOf(c);
      const key = c.req.header("idempotency-key");
      return jsonResponse(
        await withBody(c, caller.principal, parseParams, (params) =>
          dispatch(caller, c.req.param("method"), params, key),
        ),
      );
    })
    .post("/rpc", async (c) => {
      const caller = await callerOf(c);
      const reply = await withBody(c, caller.principal, readRequests, (requests) =>
        answerJsonRpc(requests, batchRunner(dispatch, caller)),
      );
      return reply === undefined ? c.body(null, 204) : jsonResponse(reply);
    });
