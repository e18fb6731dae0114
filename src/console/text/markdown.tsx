import { decodeHTMLStrict } from "entities/decode";
import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { memo } from "preact/compat";
import { useRef } from "preact/hooks";
import { Boundary } from "../ui/boundary.tsx";
import { type Blocks, blocksOf } from "./blocks.ts";
import { Code } from "./code.tsx";
import { Link, Picture } from "./media.tsx";

// Tokens become elements directly. No string is ever parsed as HTML, so there is nothing to sanitise.

/** Longer text is shown plain: parsing it would hold up the page. */
const PARSED_LENGTH = 200_000;

const drawAll = (tokens: Token[]): ComponentChildren =>
  tokens.map((token) => draw(token as MarkedToken));

function table({ header, rows }: Tokens.Table): VNode {
  const cells = (tag: "th" | "td", row: Tokens.TableCell[]): VNode =>
    h(
      "tr",
      null,
      row.map(({ align, tokens }) => h(tag, { "data-align": align }, drawAll(tokens))),
    );
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>{cells("th", header)}</thead>
        <tbody>{rows.map((row) => cells("td", row))}</tbody>
      </table>
    </div>
  );
}

function draw(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{drawAll(token.tokens)}</p>;
    case "heading":
      // The page's own headings come first.
      return h(`h${Math.min(6, token.depth + 1)}`, null, drawAll(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, drawAll(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "list": {
      const items = token.items.map(({ task, tokens }) =>
        h("li", { "data-task": task }, drawAll(tokens)),
      );
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return <input type="checkbox" checked={token.checked} aria-label="Done" disabled />;
    case "table":
      return table(token);
    case "code":
      return <Code text={token.text} language={token.lang?.split(/\s/)[0]} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return token.autolink ? (
        <Link href={token.href}>{token.text}</Link>
      ) : (
        <Link href={decodeHTMLStrict(token.href)}>{drawAll(token.tokens)}</Link>
      );
    case "image":
      return <Picture uri={token.href} name={token.text} />;
    case "html":
      return token.block ? <p class="plain">{token.raw.trimEnd()}</p> : token.raw;
    case "escape":
      return token.text;
    case "text":
      return token.tokens ? drawAll(token.tokens) : decodeHTMLStrict(token.raw);
    default:
      return token.raw;
  }
}

const Block = memo(({ token }: { token: Token }) => <>{draw(token as MarkedToken)}</>);

interface Props {
  text: string;
  /** More text is coming. When it ends, all is parsed once more, for links defined further down. */
  isLive?: boolean;
}

function Parsed({ text, isLive }: Props): VNode {
  const last = useRef<Blocks | undefined>(undefined);
  last.current = blocksOf(text, isLive ? last.current : undefined);
  return (
    <div class="markdown">
      {last.current.tokens.map((token, index) => (
        <Block key={index} token={token} />
      ))}
    </div>
  );
}

export const Markdown = memo((props: Props) => {
  const plain = <p class="plain">{props.text}</p>;
  if (props.text.length > PARSED_LENGTH) return plain;
  return (
    <Boundary fallback={plain}>
      <Parsed {...props} />
    </Boundary>
  );
});
