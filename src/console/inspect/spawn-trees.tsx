import { Bot } from "lucide";
import type { VNode } from "preact";
import type { JsonObject } from "../../protocol/json.ts";
import { firstText, joined, moment, plural } from "../format.ts";
import { useCall } from "../query.ts";
import { Json } from "../text/code.tsx";
import { Fold } from "../ui/fold.tsx";
import { Icon } from "../ui/icon.tsx";
import { Loading, Problem } from "../ui/states.tsx";

// The trees that an agent saved with `spawn_tree.save`. Their entries are free-form.

const idOf = (agent: JsonObject): unknown => agent.id ?? agent.subagent_id;
const parentOf = (agent: JsonObject): unknown => agent.parentId ?? agent.parent_id;

/** An entry goes under its parent; one whose parent is absent, or lies below it, goes at the top. */
function childrenOf(agents: JsonObject[]): Map<JsonObject | undefined, JsonObject[]> {
  const byId = new Map(agents.map((agent) => [idOf(agent), agent]));
  byId.delete(undefined);
  const parents = new Map<JsonObject, JsonObject | undefined>();
  for (const agent of agents) {
    const parent = byId.get(parentOf(agent));
    let above = parent;
    while (above && above !== agent) above = parents.get(above);
    parents.set(agent, above ? undefined : parent);
  }
  return Map.groupBy(agents, (agent) => parents.get(agent));
}

function Level({
  tree,
  under,
}: {
  tree: ReturnType<typeof childrenOf>;
  under?: JsonObject;
}): VNode {
  return (
    <ul class={under ? undefined : "tree"}>
      {tree.get(under)?.map((agent, index) => {
        const summary = (
          <>
            <Icon of={Bot} />
            <span class="label clip">
              {firstText(agent.goal, agent.label, agent.name, idOf(agent), "Subagent")}
            </span>
            <span class="gist clip">{joined(firstText(agent.status), firstText(agent.model))}</span>
          </>
        );
        return (
          <li key={index}>
            <Fold summary={summary}>{() => <Json value={agent} />}</Fold>
            {tree.has(agent) && <Level tree={tree} under={agent} />}
          </li>
        );
      })}
    </ul>
  );
}

function SavedTree({ path }: { path: string }): VNode {
  const { data, error } = useCall("spawn_tree.load", { path });
  if (!data) return error ? <Problem error={error} /> : <Loading />;
  return <Level tree={childrenOf(data.subagents)} />;
}

export function SpawnTrees({ sessionId }: { sessionId: string }): VNode {
  const { data, error } = useCall("spawn_tree.list", { session_id: sessionId });
  return (
    <>
      <Problem error={error} />
      {data?.entries.map(({ path, label, count, finished_at }) => {
        const summary = (
          <>
            <span class="label clip">{label || "Saved run"}</span>
            <span class="gist clip">
              {joined(plural(count, "subagent"), finished_at && moment(finished_at * 1000))}
            </span>
          </>
        );
        return (
          <Fold key={path} class="boxed" summary={summary}>
            {() => <SavedTree path={path} />}
          </Fold>
        );
      })}
    </>
  );
}
