import { common, createLowlight } from "lowlight";
import { type ComponentChildren, h } from "preact";

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

function draw(node: Node): ComponentChildren {
  if (node.type === "text") return node.value;
  if (node.type !== "element") return null;
  return h(
    "span",
    { class: [node.properties.className].flat().join(" ") },
    node.children.map(draw),
  );
}

export function highlight(code: string, language: string): ComponentChildren {
  return lowlight.registered(language)
    ? lowlight.highlight(language, code).children.map(draw)
    : code;
}
